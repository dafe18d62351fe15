//! The example plugins and the library API.
