//! What every text format but VCF shares: gzip, the splitting of lines, and the numbering of labels.

mod gzip;
mod line;
mod run;
mod table;
#[cfg(test)]
mod tests;

pub use gzip::gunzip;
pub use line::{
    Line, Sizes, count_quotes, find_lines, has_any, has_open_quote, initial, split_lines, starts_plainly,
};
pub use table::{Fault, Layout, MAX_LABELS, Table, read_table, sizes_of};
