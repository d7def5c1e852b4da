//! Where each locus lies, and what it and its alleles are called.

use std::collections::HashMap;

use crate::data::linkage_blocks;

/// One locus, as its file describes it. Text that the file does not give is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site<'a> {
    /// The chromosome or scaffold.
    pub contig: &'a str,
    /// In base pairs, or 0 if it is unknown.
    pub position: i64,
    /// The name of the locus, which may be a VCF's ".".
    pub id: &'a str,
    /// A VCF's FILTER.
    pub filter: &'a str,
    /// In the order of the calls, so a VCF's REF is the first.
    pub alleles: Vec<&'a str>,
}

/// The sites of a file, in order. They may be millions, so they are kept by column.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sites {
    positions: Vec<i64>,
    /// As [`Sites::into_columns`] gives them.
    texts: [String; 4],
}

impl Sites {
    /// The number of sites.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// Each site in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Site<'_>> {
        let mut columns = self.texts.each_ref().map(|text| text.split('\n'));
        self.positions.iter().map(move |&position| {
            let [contig, id, filter, alleles] =
                columns.each_mut().map(|lines| lines.next().unwrap_or_default());
            Site { contig, position, id, filter, alleles: alleles.split('\t').collect() }
        })
    }

    /// Adds a site at the end. Panics if it has no allele, or has a tab or a line feed, as no file's site can.
    pub fn push(&mut self, site: &Site) {
        self.positions.push(site.position);
        let cells = [&[site.contig][..], &[site.id], &[site.filter], &site.alleles];
        for (text, words) in self.texts.iter_mut().zip(cells) {
            assert!(!words.is_empty(), "a site has an allele");
            for (index, word) in words.iter().enumerate() {
                assert!(
                    !word.bytes().any(|byte| byte == b'\t' || byte == b'\n'),
                    "{word:?} is not one field"
                );
                text.push_str(word);
                text.push(if index + 1 < words.len() { '\t' } else { '\n' });
            }
        }
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.positions.extend(&other.positions);
        self.texts.iter_mut().zip(&other.texts).for_each(|(text, more)| text.push_str(more));
    }

    /// For filling a data frame without a copy of each word: the positions, and then the contigs, ids, filters
    /// and alleles, each as a text with a line for each site. Tabs part a site's alleles.
    pub fn into_columns(self) -> (Vec<i64>, [String; 4]) {
        (self.positions, self.texts)
    }

    /// The [`linkage_blocks`] of these sites, by which folds are dealt.
    pub fn linkage_blocks(&self, n_folds: usize) -> Vec<usize> {
        let mut numbers = HashMap::new();
        let mut number_of = |contig| {
            let next = numbers.len() as u32;
            *numbers.entry(contig).or_insert(next)
        };
        let (contigs, positions): (Vec<u32>, Vec<i64>) =
            self.iter().map(|site| (number_of(site.contig), site.position)).unzip();
        linkage_blocks(&contigs, &positions, n_folds)
    }
}
