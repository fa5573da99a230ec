//! One review in the formats that other programs read.

use crate::support::{fixtures::*, *};

#[test]
fn a_finding_reaches_every_format() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    let url = format!("{}/pull/{}", pr.world().web_url(), pr.number);
    let review = |format| {
        pr.job(&["review", "--pr", &url, "--format", format])
            .succeeds()
    };

    let sarif = review("sarif").json();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (
            place["artifactLocation"]["uri"].as_str(),
            place["region"]["startLine"].as_u64()
        ),
        (Some(PAGE), Some(6))
    );
    assert_eq!(
        review("codequality").json()[0]["location"]["lines"]["begin"],
        6
    );
    expect_in(&review("html").stdout, "<tr class=\"added cited\">");
}
