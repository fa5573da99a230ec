//! `fs-review context`

use serde_json::json;

use super::{
    Result,
    change_options::ChangeOptions,
    files,
    operator_options::OperatorOptions,
    output::{self, TextOrJson},
};
use crate::{render::inert, review};

const EXAMPLES: &str = "\
Examples:
  fs-review context
  fs-review context --pr 12 --format json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    change: ChangeOptions,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let loaded = args.change.load(&args.operator).await?;
    let request = loaded.review_request(&|_| ());
    let context = review::gather_context(&request).await?.context;
    let shown = review::shown_to_agents(&loaded.target, &context, request.mode);
    for problem in &context.problems {
        tracing::warn!("{}: {}", problem.source, problem.problem);
    }
    output::print(&match args.format {
        TextOrJson::Text => inert::terminal(&shown).to_string(),
        TextOrJson::Json => files::json(&json!({
            "callers": context.callers,
            "guidance": context.guidance_files(),
            "ci": context.ci,
            "problems": context.problems,
            "shown": shown,
        }))?,
    })?;
    Ok(0)
}
