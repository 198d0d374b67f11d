//! State that one task owns, changed only by messages.
