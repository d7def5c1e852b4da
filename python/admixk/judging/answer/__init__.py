"""From the screened genotypes to K and the verdict. Start at `decision`, which weighs the others' tests."""
