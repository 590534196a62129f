//! The crate as its callers see it, on small files written here.

mod bundle;
mod damage;
mod extraction;
mod keywords;
mod places;
mod queries;
mod support;
mod working_directory;
