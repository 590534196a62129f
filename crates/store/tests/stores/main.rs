//! One suite for every back end, and then what is particular to each.

mod conformance;
mod directory;
mod faults;
mod locations;
mod objects;
mod postgres;
mod rig;
mod server;

/// A module for each back end, with each of the `checks` as a test.
macro_rules! suite {
    (#[$mark:meta] $($backend:ident: $checks:tt)*) => {
        $(mod $backend { suite!(@tests $mark, $backend $checks); })*
    };
    (@tests $mark:meta, $backend:ident local) => {
        suite!(@each $mark, $backend conformance:
            cells_come_back_as_they_were_written
            random_calls_agree_with_a_store_in_memory
            what_is_not_there_is_missing
            areas_are_listed_sized_and_removed
            more_than_one_request_holds_can_be_written_and_read
            reads_go_on_beside_a_write
            a_write_can_be_made_again_after_part_or_all_of_it);
    };
    (@tests $mark:meta, $backend:ident remote) => {
        suite!(@tests $mark, $backend local);
        suite!(@each $mark, $backend faults:
            a_lost_request_or_reply_is_sent_again_as_it_was
            a_write_that_arrives_late_changes_nothing
            throttling_is_waited_out
            an_outage_ends_in_an_error_and_loses_nothing
            a_senseless_or_endless_reply_is_refused_after_a_bounded_read
            no_error_shows_a_credential);
    };
    (@each $mark:meta, $backend:ident $module:ident: $($check:ident)*) => {
        $(#[test] #[$mark] fn $check() { crate::$module::$check(&crate::rig::Rig::$backend()); })*
    };
}

suite!(#[cfg(test)]
    in_memory: local in_a_folder: local on_a_server: remote on_a_server_over_memory: remote);
suite!(#[ignore = "it needs scripts/with-services"]
    in_postgres: remote in_s3: remote on_a_server_over_postgres: remote on_a_server_over_s3: remote);
