//! Files as people really save them.
