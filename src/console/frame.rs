//! What surrounds a page, and the pages for somebody who is not signed in.

use maud::{DOCTYPE, Markup, html};

use super::sections::{ACTIVITY, CURVES, GRANTS, LETTERS, LEVEL_UPS, OVERVIEW, PLAYERS, Section};
use super::widgets;
use crate::config::Role;

pub struct Frame<'a> {
    pub deployment: &'a str,
    pub section: Section,
    pub user: &'a str,
    pub role: Role,
    /// Not so behind an SSO proxy, or in the demo.
    pub can_sign_out: bool,
}

impl Frame<'_> {
    pub fn around(&self, content: Markup) -> Markup {
        let body = html! {
            a.skip href="#main" { "Skip to the page" }
            header.top data-owner={ (self.deployment) " " (self.user) } {
                a.brand href=(OVERVIEW.path) { (logo()) "xpledger" span.badge title=(self.deployment) { (self.deployment) } }
                button.quiet.menu popovertarget="menu" { "Menu" }
                div #menu popover {
                    nav aria-label="Console" {
                        @for section in [OVERVIEW, PLAYERS, CURVES, GRANTS, LEVEL_UPS, LETTERS, ACTIVITY] {
                            a href=(section.path) aria-current=[(section == self.section).then_some("page")] {
                                svg viewBox="0 0 20 20" aria-hidden="true" { path d=(section.icon) {} }
                                (section.title)
                            }
                        }
                    }
                    div.who {
                        strong { (self.user) } span.badge { (self.role.name()) }
                        @if self.can_sign_out { button.quiet data-sign-out { "Sign out" } }
                    }
                }
            }
            main #main tabindex="-1" { (content) }
            dialog aria-labelledby="dialog-title" {
                header { h2 #dialog-title {} button.quiet data-close { "Close" } }
                div.content aria-live="polite" {}
            }
        };
        document(self.section.title, body)
    }
}

pub fn sign_in(problem: Option<&str>) -> Markup {
    let form = html! {
        main.sign-in {
            form.card method="dialog" data-sign-in {
                h1.brand { (logo()) "xpledger" }
                p.soft { "Sign in with the token that your administrator gave you." }
                label { "Token" input name="token" type="password" autocomplete="current-password" required autofocus; }
                p.problem role="alert" { (problem.unwrap_or_default()) }
                button.primary { "Sign in" }
            }
        }
    };
    document("Sign in", form)
}

/// For somebody whose session cannot be checked, and who is therefore shown no menu.
pub fn unavailable(problem: &str) -> Markup {
    let content = html! {
        main.sign-in {
            div.card {
                h1.brand { (logo()) "xpledger" }
                (widgets::failure(problem, true))
                p.soft { "Whoever is on call can run " code { "xpledger status" } ", which says what to do." }
            }
        }
    };
    document("Unavailable", content)
}

fn logo() -> Markup {
    html! { img src="/console/icon.svg" alt="" width="24" height="24"; }
}

/// A page is shown only once its scripts run. In a browser that shows it sooner, the forms that they send have the
/// method `dialog`, so that submitting one early does nothing, and loses no typing.
fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · xpledger" }
                link rel="icon" href="/console/icon.svg";
                link rel="stylesheet" href="/console/style.css";
                script src="/console/scripts/main.js" type="module" blocking="render" {}
            }
            body { noscript { p.notice.warn { "The console needs JavaScript." } } (body) }
        }
    }
}
