//! The crate as its callers see it, on small files written here.

mod bundle;
mod damage;
mod documents;
mod extraction;
mod keywords;
mod queries;
mod support;
mod working_directory;
