//! Publishing to a mock OTLP receiver.
