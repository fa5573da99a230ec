//! How each class of changed file is reviewed.
