//! Fake forges, a scripted model, and helper functions that run the real binary against them.
//!
//! `Scenario` is a pull request on a fake forge, and `Laptop` is a checkout without a forge. The fakes follow the
//! services' documentation, reject what the services reject, and fail the test on an unknown route.
//! `GiteaPull` is a pull request on a real Gitea, which has no fake.

mod actions;
mod conversation;
mod expect;
pub mod fixtures;
mod forge;
pub mod gitea;
mod github;
mod gitlab;
mod job;
mod laptop;
mod model;
mod origin;
mod providers;
mod scenario;
mod server;
mod tls;
mod tracker;
mod world;

pub use conversation::*;
pub use expect::*;
pub use gitea::GiteaPull;
pub use gitlab::HOLD_JOB;
pub use job::*;
pub use laptop::*;
pub use model::*;
pub use origin::*;
pub use providers::{Answered, Provider, Service, Subset};
pub use scenario::*;
pub use server::*;
pub use tls::*;
pub use tracker::*;
pub use world::{ForgeKind::*, *};
