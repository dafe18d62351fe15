//! Recording a program.
