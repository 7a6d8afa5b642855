use pool_core::{Admission, Reject, Rejected};

/// Hands the task back to the submitter, in an error. The presets use this.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abort;

impl Reject for Abort {
    fn reject(&self, rejected: Rejected, _: &Admission<'_>) -> Result<(), Rejected> {
        Err(rejected)
    }
}
