//! Patches as tools write them and people save them.
