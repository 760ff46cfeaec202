//! From SQL text to the few conditions that we evaluate.

use regex::RegexBuilder;
use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget, UnaryOperator, Value,
};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::condition::{Condition, DateLiteral, LikeStyle, Literal, Placeholder, Relation, Test};
use super::error::{FilterError, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, MAX_FILTER_WORDS};

#[derive(Debug)]
struct Conditions;

impl Dialect for Conditions {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }

    fn supports_in_unparenthesized_expr(&self) -> bool {
        true
    }

    fn supports_in_empty_list(&self) -> bool {
        true
    }

    /// Otherwise a failed `NOT (` is tried again as a function call, which doubles the work at each level.
    fn is_reserved_for_identifier(&self, _: Keyword) -> bool {
        true
    }
}

pub(super) fn condition(sql: &str) -> Result<Condition, FilterError> {
    let mut parser =
        Parser::new(&Conditions).with_recursion_limit(3 * MAX_FILTER_DEPTH).with_tokens_with_locations(tokens(sql)?);
    let expression = parser.parse_expr().and_then(|expression| parser.expect_token(&Token::EOF).map(|_| expression));
    convert(&expression.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => FilterError::TooDeep,
        ParserError::ParserError(reason) | ParserError::TokenizerError(reason) => syntax(&reason),
    })?)
}

/// Rewords the parser's message, such as `Expected: EOF, found: x at Line: 1, Column: 9`.
fn syntax(message: &str) -> FilterError {
    let found = message.split_once("found: ").map(|(_, found)| found.split(" at Line: ").next().unwrap_or(found));
    let reason = match found {
        Some("EOF") => "it ends too soon".into(),
        Some(found) => format!("`{found}` is out of place"),
        None if message.contains("Unterminated") || message.contains("close delimiter") => {
            "a quote is not closed".into()
        }
        None if message.starts_with("No infix parser") => "it has a sign that SQL lacks".into(),
        None => message.into(),
    };
    FilterError::Syntax { reason }
}

/// Checks the limits, and leaves only the keywords that we use, so that a field may be called `order` or `year`.
fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>, FilterError> {
    use Keyword::*;
    if sql.len() > MAX_FILTER_BYTES {
        return Err(FilterError::TooLong);
    }
    let mut tokens =
        (Tokenizer::new(&Conditions, sql).tokenize_with_location()).map_err(|error| syntax(&error.to_string()))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let mut tokens = with_placeholders(tokens);
    let mut words = 0;
    let mut depth = 0usize;
    for at in 0..tokens.len() {
        let before_text = matches!(tokens.get(at + 1).map(|next| &next.token), Some(Token::SingleQuotedString(_)));
        match &mut tokens[at].token {
            Token::Comma | Token::Number(..) | Token::SingleQuotedString(_) => {}
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            Token::Word(word) => {
                words += 1;
                word.keyword = match word.keyword {
                    AND | OR | NOT | IN | BETWEEN | LIKE | ILIKE | ESCAPE | IS | NULL | TRUE | FALSE | ANY => {
                        word.keyword
                    }
                    DATE | TIMESTAMP if before_text => word.keyword,
                    _ => NoKeyword,
                };
            }
            _ => words += 1,
        }
        if depth > MAX_FILTER_DEPTH {
            return Err(FilterError::TooDeep);
        }
    }
    if words > MAX_FILTER_WORDS { Err(FilterError::TooLong) } else { Ok(tokens) }
}

/// Makes one token of `:name`, and of `item.name`.
fn with_placeholders(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut joined = Vec::<TokenWithSpan>::with_capacity(tokens.len());
    for mut token in tokens {
        let before = |back: usize| Some(&joined.get(joined.len().checked_sub(back)?)?.token);
        let placeholder = match (before(2), before(1), &token.token) {
            (_, Some(Token::Colon), Token::Word(name)) => Some((1, format!(":{}", name.value))),
            (Some(Token::Word(item)), Some(Token::Period), Token::Word(name))
                if item.value.eq_ignore_ascii_case("item") =>
            {
                Some((2, format!("item.{}", name.value)))
            }
            _ => None,
        };
        if let Some((taken, name)) = placeholder {
            joined.truncate(joined.len() - taken);
            token.token = Token::Placeholder(name);
        }
        joined.push(token);
    }
    joined
}

fn placeholder(expression: &Expr) -> Option<Placeholder> {
    let Expr::Value(constant) = expression else { return None };
    let Value::Placeholder(text) = &constant.value else { return None };
    let param = text.strip_prefix(':').map(|name| Placeholder::Param(name.into()));
    param.or_else(|| Some(Placeholder::ItemField(text.strip_prefix("item.")?.into())))
}

/// Of a field, or of a placeholder.
fn test_of(subject: &Expr, test: Test) -> Result<Condition, FilterError> {
    match placeholder(subject) {
        Some(placeholder) => Ok(Condition::Placeholder(placeholder, test)),
        None => Ok(Condition::Field(field(subject)?, test)),
    }
}

fn unsupported(what: impl Into<String>) -> FilterError {
    FilterError::Unsupported { what: what.into() }
}

fn negated_if(negated: bool, condition: Condition) -> Condition {
    if negated { Condition::Not(Box::new(condition)) } else { condition }
}

fn convert(expression: &Expr) -> Result<Condition, FilterError> {
    let test = test_of;
    let is = |name: &Expr, flag| test(name, Test::OneOf(vec![Literal::Boolean(flag)]));
    let is_not = |name: &Expr, flag: bool| Ok(Condition::Any(vec![is(name, !flag)?, test(name, Test::Missing)?]));
    match expression {
        Expr::Nested(inner) => convert(inner),
        Expr::Identifier(_) => is(expression, true),
        _ if placeholder(expression).is_some() => is(expression, true),
        Expr::Value(constant) if constant.value == Value::Boolean(true) => Ok(Condition::All(Vec::new())),
        Expr::Value(constant) if constant.value == Value::Boolean(false) => Ok(Condition::Any(Vec::new())),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => Ok(negated_if(true, convert(expr)?)),
        Expr::BinaryOp { op: BinaryOperator::And, .. } => chain(expression, &BinaryOperator::And).map(Condition::All),
        Expr::BinaryOp { op: BinaryOperator::Or, .. } => chain(expression, &BinaryOperator::Or).map(Condition::Any),
        Expr::BinaryOp { left, op, right } | Expr::AnyOp { left, compare_op: op @ BinaryOperator::Eq, right, .. } => {
            comparison(left, op, right)
        }
        Expr::IsNull(name) => test(name, Test::Missing),
        Expr::IsNotNull(name) => Ok(negated_if(true, test(name, Test::Missing)?)),
        Expr::IsTrue(name) => is(name, true),
        Expr::IsFalse(name) => is(name, false),
        Expr::IsNotTrue(name) => is_not(name, true),
        Expr::IsNotFalse(name) => is_not(name, false),
        Expr::Between { expr, negated, low, high } => {
            let ends = [comparison(expr, &BinaryOperator::GtEq, low)?, comparison(expr, &BinaryOperator::LtEq, high)?];
            Ok(negated_if(*negated, Condition::All(ends.into())))
        }
        Expr::In { expr, target: InTarget::List(members), negated, .. } => Ok(negated_if(
            *negated,
            match &members[..] {
                [only] => comparison(expr, &BinaryOperator::Eq, only)?,
                _ => test(expr, Test::OneOf(members.iter().map(literal).collect::<Result<_, _>>()?))?,
            },
        )),
        Expr::Like { negated, any: false, expr, pattern, escape_char }
        | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
            let any_case = matches!(expression, Expr::ILike { .. });
            Ok(negated_if(*negated, test(expr, like_test(pattern, escape_char.as_deref(), any_case)?)?))
        }
        Expr::Function(function) => {
            let name = function.name.to_string().to_lowercase();
            let FunctionArguments::List(list) = &function.args else { return Err(unsupported(format!("`{name}`"))) };
            match (name.as_str(), &list.args[..]) {
                (
                    "array_contains" | "list_contains",
                    [
                        FunctionArg::Unnamed(FunctionArgExpr::Expr(list)),
                        FunctionArg::Unnamed(FunctionArgExpr::Expr(member)),
                    ],
                ) => comparison(list, &BinaryOperator::Eq, member),
                _ => Err(unsupported(format!("this call of `{name}`"))),
            }
        }
        _ => Err(unsupported("this kind of expression")),
    }
}

/// The operands of `a OR b OR c`, which the parser nests to the left.
fn chain(mut expression: &Expr, operator: &BinaryOperator) -> Result<Vec<Condition>, FilterError> {
    let mut operands = Vec::new();
    while let Expr::BinaryOp { left, op, right } = expression
        && op == operator
    {
        operands.push(&**right);
        expression = left;
    }
    operands.push(expression);
    operands.into_iter().rev().map(convert).collect()
}

fn comparison(left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Condition, FilterError> {
    let (relation, mirrored) = match operator {
        BinaryOperator::Eq | BinaryOperator::NotEq => (Relation::Equal, Relation::Equal),
        BinaryOperator::Lt => (Relation::Less, Relation::Greater),
        BinaryOperator::LtEq => (Relation::AtMost, Relation::AtLeast),
        BinaryOperator::GtEq => (Relation::AtLeast, Relation::AtMost),
        BinaryOperator::Gt => (Relation::Greater, Relation::Less),
        _ => return Err(unsupported(format!("the operator `{operator}`"))),
    };
    let against = |subject, relation, value| match relation {
        Relation::Equal => test_of(subject, Test::OneOf(vec![literal(value)?])),
        _ => test_of(subject, Test::Ordered(relation, literal(value)?)),
    };
    let condition = match (field(left), field(right)) {
        (Ok(name), Ok(other)) => Condition::Field(name, Test::Field(relation, other)),
        (Ok(_), Err(_)) => against(left, relation, right)?,
        (Err(_), Ok(_)) => against(right, mirrored, left)?,
        _ if placeholder(left).is_some() => against(left, relation, right)?,
        _ if placeholder(right).is_some() => against(right, mirrored, left)?,
        (Err(error), Err(_)) => return Err(error),
    };
    Ok(negated_if(*operator == BinaryOperator::NotEq, condition))
}

fn field(expression: &Expr) -> Result<String, FilterError> {
    match expression {
        Expr::Nested(inner) => field(inner),
        Expr::Identifier(name) => Ok(name.value.clone()),
        Expr::Function(function) => Err(unsupported(format!("the function `{}`", function.name))),
        Expr::BinaryOp { op, .. } => Err(unsupported(format!("the operator `{op}`"))),
        _ => Err(unsupported("a test of something other than a field")),
    }
}

fn literal(expression: &Expr) -> Result<Literal, FilterError> {
    let value = match expression {
        Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => return literal(inner),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            let Literal::Number(number, text) = literal(expr)? else { return Err(unsupported("a minus before text")) };
            return Ok(Literal::Number(-number, format!("-{text}")));
        }
        _ if let Some(placeholder) = placeholder(expression) => return Ok(Literal::Placeholder(placeholder, None)),
        Expr::BinaryOp { left, op, right } => return calculation(literal(left)?, op, literal(right)?),
        Expr::Value(constant) => &constant.value,
        Expr::TypedString(typed) => &typed.value.value,
        Expr::Identifier(name) => return Err(unsupported(format!("`{}` without single quotes", name.value))),
        _ => return Err(unsupported("a value that is not a constant")),
    };
    match value {
        Value::Number(text, _) => match text.parse() {
            Ok(number) => Ok(Literal::Number(number, text.clone())),
            Err(_) => Err(unsupported(format!("the number {text}"))),
        },
        Value::Boolean(flag) => Ok(Literal::Boolean(*flag)),
        Value::SingleQuotedString(text) => Ok(Literal::Text(text.clone(), DateLiteral::NoDate)),
        other => Err(unsupported(format!("a comparison with {other}"))),
    }
}

/// Such as `item.price * 1.2`.
fn calculation(left: Literal, operator: &BinaryOperator, right: Literal) -> Result<Literal, FilterError> {
    use BinaryOperator::{Divide, Minus, Multiply, Plus};
    let (placeholder, earlier, number) = match (left, operator, right) {
        (Literal::Placeholder(placeholder, earlier), Multiply | Divide | Plus | Minus, Literal::Number(number, _))
        | (Literal::Number(number, _), Multiply | Plus, Literal::Placeholder(placeholder, earlier)) => {
            (placeholder, earlier, number)
        }
        _ => return Err(unsupported("a value that is not a constant")),
    };
    let (times, plus) = earlier.unwrap_or((1.0, 0.0));
    let arithmetic = match operator {
        Multiply => (times * number, plus * number),
        Divide => (times / number, plus / number),
        Plus => (times, plus + number),
        _ => (times, plus - number),
    };
    match arithmetic.0.is_finite() && arithmetic.1.is_finite() {
        true => Ok(Literal::Placeholder(placeholder, Some(arithmetic))),
        false => Err(unsupported("a calculation with no finite result")),
    }
}

fn like_test(pattern: &Expr, escape: Option<&Expr>, any_case: bool) -> Result<Test, FilterError> {
    let text = |expression| match literal(expression)? {
        Literal::Text(text, _) => Ok(text),
        _ => Err(unsupported("a LIKE pattern that is not text")),
    };
    let escape = escape.map(text).transpose()?.map_or(Some('\\'), |escape| escape.chars().next());
    let style = LikeStyle { escape, any_case };
    match placeholder(pattern) {
        Some(placeholder) => Ok(Test::LikeLater(placeholder, style)),
        None => like(&text(pattern)?, style),
    }
}

pub(super) fn like(pattern: &str, LikeStyle { escape, any_case }: LikeStyle) -> Result<Test, FilterError> {
    let mut pieces = vec![String::new()];
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        let piece = match letter {
            _ if Some(letter) == escape => regex::escape(&letters.next().unwrap_or(letter).to_string()),
            '%' => {
                pieces.push(String::new());
                continue;
            }
            '_' => ".".into(),
            _ => regex::escape(&letter.to_string()),
        };
        let last = pieces.len() - 1;
        pieces[last] += &piece;
    }
    // A `%` at either end drops the anchor there, which lets the search skip ahead.
    let anchor = |piece: &String, anchor| if piece.is_empty() && pieces.len() > 1 { "" } else { anchor };
    let start = anchor(&pieces[0], "^");
    let end = anchor(&pieces[pieces.len() - 1], "$");
    pieces.retain(|piece| !piece.is_empty());
    let mut builder = RegexBuilder::new(&format!("{start}{}{end}", pieces.join(".*")));
    let regex = builder.case_insensitive(any_case).dot_matches_new_line(true).size_limit(1 << 20).build();
    regex.map(Test::Like).map_err(|_| unsupported("a LIKE pattern of this length"))
}
