//! The page that `evaluate --html` writes.

use alsike_engine::model::Model;
use alsike_trainer::evaluate::Report;

pub fn render(report: &Report, model: &Model) -> String {
    format!("<!doctype html><p>{} users of {} scored", report.quality.users, model.users.len())
}
