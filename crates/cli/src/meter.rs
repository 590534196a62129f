//! Progress bars and notices, on standard error.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use veilrag::Event;

/// They stop short of the margin, or the echo of Ctrl-C would wrap and leave a bar on the screen.
const TEMPLATES: [&str; 3] = [
    "{msg:>11} {bar:40} {bytes} of {total_bytes}",
    "{msg:>11} {bar:40} {human_pos} of {human_len}",
    "{msg:>11} {bar:40} {percent:>3}% {eta:>4}",
];

/// One bar for an ingest's files, one for the documents of the group in hand, and one for the
/// stage under way. They are hidden unless standard error is a terminal.
#[derive(Default)]
pub struct Meter {
    area: MultiProgress,
    bars: Mutex<[Option<ProgressBar>; 3]>,
}

impl Meter {
    pub fn show(&self, event: Event<'_>) {
        match event {
            Event::Documents { done, total } => self.advance(1, "documents", done, total),
            Event::Progress { stage, done, total } => self.advance(2, stage, done, total),
            Event::Waiting { holder } => {
                self.say(&format!("Waiting for {holder}, which has the vault open."));
            }
            Event::Recovering => {
                self.say("The vault was not closed cleanly. Recovering it: nothing that was committed is lost.");
            }
            Event::Retrying { cause } => {
                self.say(&format!("Waiting for the store ({cause}). Ctrl-C twice gives up."));
            }
            _ => {}
        }
    }

    pub fn show_reading(&self, done_bytes: u64, total_bytes: u64) {
        self.advance(0, "reading", done_bytes, total_bytes);
    }

    pub fn say(&self, line: &str) {
        self.clear();
        // With nowhere to say it, the exit status must do.
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }

    pub fn clear(&self) {
        let mut bars = self.bars.lock().unwrap_or_else(PoisonError::into_inner);
        bars.iter_mut().filter_map(Option::take).for_each(|bar| bar.finish_and_clear());
    }

    fn advance(&self, line: usize, stage: &'static str, done: u64, total: u64) {
        let mut bars = self.bars.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bars[line].get_or_insert_with(|| {
            let style = ProgressStyle::with_template(TEMPLATES[line]);
            self.area.insert(line, ProgressBar::new(total).with_style(style.expect("it is valid")))
        });
        if bar.message() != stage || done < bar.position() {
            bar.reset();
            bar.set_message(stage);
        }
        bar.set_length(total);
        bar.set_position(done);
    }
}

/// Names and paths come from documents, and must not steer the terminal or forge a line.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
