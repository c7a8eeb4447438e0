//! The pages of the curves.

use maud::Markup;
use serde::Deserialize;

use crate::console::curves::{CurvePages, VERSIONS, versions};
use crate::http::error::Failure;
use crate::http::staff_api::Call;
use crate::ops::curve::{change_numbered, version_numbered};
use crate::ops::read::in_force;
use crate::ports::{Log, Store};
use crate::primitives::CurveName;

/// `change` is the id of a scheduled or cancelled change to edit.
async fn render<L: Log, S: Store>(
    call: &Call<L, S>,
    change: Option<u32>,
    page: impl FnOnce(CurvePages<'_>) -> Result<Markup, Failure>,
) -> Result<Markup, Failure> {
    let curves = &call.store()?.curves().await?;
    let change = change.map(|id| change_numbered(curves, id)).transpose()?;
    let deployment = &call.api.users.deployment;
    page(CurvePages { deployment, curves, current: in_force(curves, None)?, change, role: call.person.role })
}

#[derive(Deserialize)]
pub struct WhatToEdit {
    name: Option<CurveName>,
    change: Option<u32>,
}

pub async fn levels<L: Log, S: Store>(call: &Call<L, S>, asked: WhatToEdit) -> Result<Markup, Failure> {
    let name = asked.name.and_then(|name| name.as_str().trim().parse().ok());
    render(call, asked.change, |pages| Ok(pages.levels(name.as_ref()))).await
}

pub async fn assignment<L: Log, S: Store>(call: &Call<L, S>, asked: WhatToEdit) -> Result<Markup, Failure> {
    render(call, asked.change, |pages| Ok(pages.assignment())).await
}

pub async fn upload<L: Log, S: Store>(call: &Call<L, S>, asked: WhatToEdit) -> Result<Markup, Failure> {
    render(call, asked.change, |pages| Ok(pages.upload())).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WhichVersions {
    search: String,
    page: usize,
}

pub async fn all_versions<L: Log, S: Store>(call: &Call<L, S>, asked: WhichVersions) -> Result<Markup, Failure> {
    render(
        call,
        None,
        |pages| Ok(pages.around(VERSIONS, versions::list(pages.curves, asked.search.trim(), asked.page))),
    )
    .await
}

#[derive(Deserialize)]
pub struct TwoVersions {
    from: u32,
    to: u32,
}

pub async fn compare<L: Log, S: Store>(
    call: &Call<L, S>,
    TwoVersions { from, to }: TwoVersions,
) -> Result<Markup, Failure> {
    let page = |pages: CurvePages<'_>| {
        let both = [version_numbered(pages.curves, from)?, version_numbered(pages.curves, to)?];
        Ok(pages.around(VERSIONS, versions::compare(both, pages.current.version, pages.role)))
    };
    render(call, None, page).await
}
