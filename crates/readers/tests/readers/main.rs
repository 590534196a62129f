//! The crate as its callers see it, on small files written here.

mod damage;
mod enclosed;
mod files;
mod office;
mod pdf;
mod samples;
mod support;
mod text_formats;
