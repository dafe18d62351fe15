//! What every release must keep.
