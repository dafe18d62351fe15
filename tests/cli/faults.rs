//! Full disks, signals and changing inputs.
