//! The neighbour-joining tree of a fit's clusters (Saitou & Nei 1987), with support from a block bootstrap.
//!
//! The distance is net diversity, or f2 for SNPs, which adds up along a tree under drift where Fst does not.
//! Fitted frequencies would add their sampling error to it. So it is taken as Hudson's Fst, which is already
//! corrected for that error, times the diversity between the two clusters, which the error hardly changes.
//! All distances are divided by the mean of that diversity, so that they are on the scale of Fst.

use nalgebra::DMatrix;
use rand::RngExt;

use super::cluster_frequencies::BlockDiversity;
use crate::random::{Purpose, stream};
use crate::{Error, Result};

/// A support then has a standard error of at most 1.6 points.
pub const TREE_REPLICATES: usize = 1000;

/// A tip, a fork or the root.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeNode {
    /// Its parent's place among the nodes. The root is the first, and its own parent.
    pub parent: usize,
    /// A tip's row in the matrix of Fst.
    pub tip: Option<usize>,
    /// Its distance from the root.
    pub depth: f64,
    /// Where to draw it. Tips are at 0, 1 and so on, and a fork is midway between its children.
    pub row: f64,
    /// The percentage of replicates that part the tips as its branch does. None if every tree does so.
    pub support: Option<usize>,
}

/// A tree that is rooted at the middle of its longest path.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterTree {
    /// Each comes after its parent.
    pub nodes: Vec<TreeNode>,
}

/// A branch of an unrooted tree, whose nodes are numbered with the tips first.
struct Branch {
    ends: [usize; 2],
    length: f64,
    /// For each tip, whether this branch parts it from the first tip.
    split: Vec<bool>,
    /// The replicates that have the same split.
    n_found: usize,
}

impl ClusterTree {
    /// `fst` is K x K, with zeros on its diagonal.
    pub fn new(fst: &DMatrix<f64>, blocks: &[BlockDiversity], seed: u64) -> Result<Self> {
        let k = fst.nrows();
        let has_shape = k > 1 && fst.is_square() && blocks.iter().all(|block| block.net.shape() == (k, k));
        Error::require(has_shape && !blocks.is_empty(), "a tree needs two clusters and a locus")?;
        let between = blocks.iter().fold(DMatrix::zeros(k, k), |sum, block| sum + &block.between);
        let net = blocks.iter().fold(DMatrix::zeros(k, k), |sum, block| sum + &block.net);
        let distances = fst.component_mul(&between) / mean_of_pairs(&between);
        Error::require(distances.iter().all(|each| each.is_finite()), "the distances are not finite")?;
        let mut branches = join_neighbours(distances.clone());

        // What the correction took off all the loci, it takes off each replicate.
        let correction = distances - net / mean_of_pairs(&between);
        let diversities: Vec<f64> = blocks.iter().map(|block| mean_of_pairs(&block.between)).collect();
        let mut random = stream(seed, Purpose::Tree, &[]);
        // Three tips have only one tree, and one block has only one replicate.
        let has_support = k > 3 && blocks.len() > 1;
        for _ in 0..if has_support { TREE_REPLICATES } else { 0 } {
            let (mut net, mut diversity) = (DMatrix::<f64>::zeros(k, k), f64::MIN_POSITIVE);
            for _ in blocks {
                let drawn = random.random_range(0..blocks.len());
                net += &blocks[drawn].net;
                diversity += diversities[drawn];
            }
            let replicate = join_neighbours(net / diversity + &correction);
            for branch in &mut branches {
                branch.n_found += usize::from(replicate.iter().any(|other| other.split == branch.split));
            }
        }
        Ok(Unrooted { branches, k, has_support }.rooted())
    }

    /// The tree in Newick's format, with support as the labels of its forks. `names` has one for each tip.
    pub fn newick(&self, names: &[String]) -> Result<String> {
        Error::require(self.nodes.len() + 1 == 2 * names.len(), "each tip needs a name")?;
        Ok(self.subtree(0, names) + ";")
    }

    fn subtree(&self, index: usize, names: &[String]) -> String {
        let node = &self.nodes[index];
        if let Some(tip) = node.tip {
            return quoted(&names[tip]);
        }
        let children: Vec<String> = (index + 1..self.nodes.len())
            .filter(|&child| self.nodes[child].parent == index)
            .map(|child| {
                format!("{}:{:.6}", self.subtree(child, names), self.nodes[child].depth - node.depth)
            })
            .collect();
        format!("({}){}", children.join(","), node.support.map(|each| each.to_string()).unwrap_or_default())
    }
}

/// An underscore needs quotes too, as it would otherwise be read as a space.
fn quoted(name: &str) -> String {
    if name.chars().all(|each| each.is_ascii_alphanumeric()) {
        return name.to_owned();
    }
    format!("'{}'", name.replace('\'', "''").replace(char::is_control, " "))
}

fn mean_of_pairs(matrix: &DMatrix<f64>) -> f64 {
    let k = matrix.nrows();
    ((matrix.sum() - matrix.trace()) / (k * (k - 1)) as f64).max(f64::MIN_POSITIVE)
}

/// The branches of the neighbour-joining tree. One that would be negative has no length.
fn join_neighbours(mut distances: DMatrix<f64>) -> Vec<Branch> {
    let k = distances.nrows();
    // A fork takes over the row of its first child. These say which node, and which tips, each row now has.
    let mut nodes: Vec<usize> = (0..k).collect();
    let mut row_of_tip = nodes.clone();
    let mut rows = nodes.clone();
    let mut branches = Vec::with_capacity(2 * k - 3);
    let branch = |row: usize, ends: [usize; 2], length: f64, row_of_tip: &[usize]| {
        let split = row_of_tip.iter().map(|&each| (each == row) != (row_of_tip[0] == row)).collect();
        Branch { ends, length: length.max(0.0), split, n_found: 0 }
    };
    for fork in k..2 * k - 2 {
        let n_others = (rows.len() - 2) as f64;
        let remoteness: Vec<f64> =
            (0..k).map(|a| rows.iter().map(|&b| distances[(b, a)]).sum::<f64>() / n_others).collect();
        let pairs = rows.iter().enumerate().flat_map(|(at, &a)| rows[at + 1..].iter().map(move |&b| (a, b)));
        let criterion = |(a, b): (usize, usize)| distances[(a, b)] - remoteness[a] - remoteness[b];
        let (a, b) =
            pairs.min_by(|&x, &y| criterion(x).total_cmp(&criterion(y))).expect("three rows are left");
        let apart = distances[(a, b)];
        let to_a = ((apart + remoteness[a] - remoteness[b]) / 2.0).min(apart).max(0.0);
        branches.push(branch(a, [nodes[a], fork], to_a, &row_of_tip));
        branches.push(branch(b, [nodes[b], fork], apart - to_a, &row_of_tip));
        rows.retain(|&row| row != b);
        for &other in rows.iter().filter(|&&row| row != a) {
            let to_fork = (distances[(a, other)] + distances[(b, other)] - apart) / 2.0;
            distances[(a, other)] = to_fork;
            distances[(other, a)] = to_fork;
        }
        nodes[a] = fork;
        row_of_tip.iter_mut().filter(|row| **row == b).for_each(|row| *row = a);
    }
    let (a, b) = (rows[0], rows[1]);
    branches.push(branch(a, [nodes[a], nodes[b]], distances[(a, b)], &row_of_tip));
    branches
}

struct Unrooted {
    branches: Vec<Branch>,
    k: usize,
    has_support: bool,
}

impl Unrooted {
    /// The node's other branches than `from`, each with its far end.
    fn onward<'a>(&'a self, node: usize, from: &'a Branch) -> impl Iterator<Item = (&'a Branch, usize)> {
        let others =
            self.branches.iter().filter(move |each| each.ends.contains(&node) && each.ends != from.ends);
        others.map(move |each| (each, each.ends[0] + each.ends[1] - node))
    }

    /// How far the furthest tip is from a node, on the side away from a branch.
    fn reach(&self, node: usize, from: &Branch) -> f64 {
        self.onward(node, from)
            .map(|(branch, end)| branch.length + self.reach(end, branch))
            .fold(0.0, f64::max)
    }

    fn rooted(&self) -> ClusterTree {
        // On each branch, the point that is nearest to all the tips, and how far the furthest then is.
        let centres = self.branches.iter().map(|branch| {
            let [first, second] = branch.ends.map(|end| self.reach(end, branch));
            let to_first = ((branch.length + second - first) / 2.0).clamp(0.0, branch.length);
            (branch, to_first, (first + to_first).max(second + branch.length - to_first))
        });
        let (branch, to_first, _) = centres.min_by(|x, y| x.2.total_cmp(&y.2)).expect("there is a branch");
        let mut nodes = vec![TreeNode { parent: 0, tip: None, depth: 0.0, row: 0.0, support: None }];
        let first_row = self.descend(&mut nodes, 0, branch, branch.ends[0], to_first);
        let second_row = self.descend(&mut nodes, 0, branch, branch.ends[1], branch.length - to_first);
        nodes[0].row = (first_row + second_row) / 2.0;
        ClusterTree { nodes }
    }

    /// Adds a node and all that lies beyond it, and returns its row.
    fn descend(
        &self,
        nodes: &mut Vec<TreeNode>,
        parent: usize,
        from: &Branch,
        node: usize,
        length: f64,
    ) -> f64 {
        let index = nodes.len();
        let is_between_forks = from.ends.iter().all(|&end| end >= self.k);
        nodes.push(TreeNode {
            parent,
            tip: (node < self.k).then_some(node),
            depth: nodes[parent].depth + length,
            row: nodes.iter().filter(|each| each.tip.is_some()).count() as f64,
            // Rounding down keeps 100 for a split that every replicate has.
            support: (self.has_support && is_between_forks).then_some(100 * from.n_found / TREE_REPLICATES),
        });
        if node >= self.k {
            let children = self.onward(node, from);
            let rows: f64 =
                children.map(|(next, end)| self.descend(nodes, index, next, end, next.length)).sum();
            nodes[index].row = rows / 2.0;
        }
        nodes[index].row
    }
}
