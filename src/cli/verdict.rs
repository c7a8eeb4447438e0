//! What a command's exit status is made from.

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    Finding,
}

impl Verdict {
    pub fn fine_if(fine: bool) -> Self {
        if fine { Self::Fine } else { Self::Finding }
    }
}
