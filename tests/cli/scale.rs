//! Many ranks, large files and shards.
