//! Arrow streams to and from the PySpark package.
