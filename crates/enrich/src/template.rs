//! Text with `{field}` placeholders.

enum Segment {
    Literal(String),
    Field(String),
}

pub(crate) struct Template(Vec<Segment>);

impl Template {
    /// `{{` and `}}` stand for braces. A brace that a quote or a space follows, as in an example of JSON, is literal.
    pub fn parse(mut text: &str) -> Self {
        let mut pieces = Vec::new();
        // Literal braces that are open: inside an example of JSON, `}}` closes two objects.
        let mut open = 0;
        while let Some(at) = text.find(['{', '}']) {
            let brace = &text[at..=at];
            let rest = &text[at + 1..];
            pieces.push(Segment::Literal(text[..at].into()));
            let is_name =
                |name: &str| name.starts_with(|first: char| !first.is_whitespace()) && !name.contains(['{', '"', '\n']);
            text = match rest.split_once('}') {
                Some((name, after)) if brace == "{" && is_name(name) => {
                    pieces.push(Segment::Field(name.into()));
                    after
                }
                _ => {
                    pieces.push(Segment::Literal(brace.into()));
                    match (brace, rest.strip_prefix(brace)) {
                        ("{", Some(after)) => after,
                        ("}", Some(after)) if open == 0 => after,
                        _ => {
                            open = if brace == "{" { open + 1 } else { open.max(1) - 1 };
                            rest
                        }
                    }
                }
            };
        }
        pieces.push(Segment::Literal(text.into()));
        Self(pieces)
    }

    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|piece| if let Segment::Field(name) = piece { Some(name) } else { None })
    }

    /// `values` follow [`fields`](Self::fields). They are never read as templates themselves.
    pub fn fill<'a>(&'a self, mut values: impl Iterator<Item = &'a str>) -> String {
        let text = |piece: &'a Segment| match piece {
            Segment::Literal(text) => text,
            Segment::Field(_) => values.next().unwrap_or_default(),
        };
        self.0.iter().map(text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_in_single_braces_are_fields() {
        for (text, fields, filled) in [
            ("{title}: {Unit Price}", &["title", "Unit Price"][..], "{x}: {x}"),
            ("{{title}} {{{title}}}", &["title"], "{title} {{x}}"),
            (r#"{"a": {"b": 1}} {} { c } {title}"#, &["title"], r#"{"a": {"b": 1}} {} { c } {x}"#),
            ("} é{", &[], "} é{"),
        ] {
            let template = Template::parse(text);
            assert_eq!(template.fields().collect::<Vec<_>>(), fields);
            assert_eq!(template.fill(std::iter::repeat("{x}")), filled);
        }
    }
}
