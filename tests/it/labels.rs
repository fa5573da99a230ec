//! Which labels a review sets, and which it leaves alone.
