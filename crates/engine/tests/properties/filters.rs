use alsike_engine::catalog::Value;
use alsike_engine::filter::{DateLiteral, Filter, FilterError};
use alsike_engine::model::Model;
use alsike_engine::time::DAY;
use rand::RngExt;

use crate::world::{BRANDS, Random, TAGS, model, pick, seeded};

/// SQL, and its verdict on each item: true, false or unknown.
pub type Condition = (String, Vec<Option<bool>>);

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn test(random: &mut Random, model: &Model) -> Condition {
    let on = |field: &str, sql: String, holds: &dyn Fn(Value) -> Option<bool>| {
        let column = &model.catalog.as_ref().unwrap().field(field).unwrap().column;
        (sql, (0..model.items.len()).map(|row| holds(column.get(row))).collect())
    };
    let price = |sql, holds: &dyn Fn(f64) -> bool| {
        on("price", sql, &|it| if let Value::Number(it) = it { Some(holds(it)) } else { None })
    };
    let brand = |sql, holds: &dyn Fn(&str) -> bool| {
        on("brand", sql, &|it| if let Value::Text(it) = it { Some(holds(it)) } else { None })
    };
    let limit = f64::from(random.random_range(-2..100)) / 2.0;
    let name = pick(random, &BRANDS);
    let tag = pick(random, &TAGS);
    match random.random_range(0..16) {
        0 => price(format!("price < {limit}"), &|it| it < limit),
        1 => price(format!("{limit} <= PRICE"), &|it| limit <= it),
        2 => price(format!("price <> {limit}"), &|it| it != limit),
        3 => price(format!("price NOT BETWEEN 5 AND {limit}"), &|it| !(5.0 <= it && it <= limit)),
        4 => price(format!("price IN (-1, 0, {limit})"), &|it| [-1.0, 0.0, limit].contains(&it)),
        5 => on("price", "price IS NULL".into(), &|it| Some(it == Value::Null)),
        6 => brand(format!("\"brand\" = {}", quoted(name)), &|it| it == name),
        7 => brand(format!("brand NOT IN ({}, 'Acme', 'nobody')", quoted(name)), &|it| it != name && it != "Acme"),
        8 => brand(format!("brand > {}", quoted(name)), &|it| it > name),
        9 => brand("brand ILIKE 'b_lt%'".into(), &|it| it.to_lowercase().starts_with("bolt")),
        10 => brand(r"brand NOT LIKE '%0\%'".into(), &|it| !it.ends_with("0%")),
        11 | 12 => {
            let sql =
                pick(random, &["? IN tags", "? IN (tags)", "? = ANY(tags)", "tags = ?", "array_contains(tags, ?)"]);
            on("tags", sql.replace('?', &quoted(tag)), &|it| {
                Some(matches!(it, Value::List(tags) if tags.contains(&tag)))
            })
        }
        13 => on("order", "order".into(), &|it| if let Value::Boolean(it) = it { Some(it) } else { None }),
        14 => on("date", "date >= DATE '1970-01-04'".into(), &|it| {
            if let Value::Date(it) = it { Some(it >= 3 * DAY) } else { None }
        }),
        _ => ("item_id IN (1, '2')".into(), (0..model.items.len()).map(|row| Some(row == 1 || row == 2)).collect()),
    }
}

pub fn condition(random: &mut Random, test: &dyn Fn(&mut Random) -> Condition, depth: usize) -> Condition {
    if depth == 0 || random.random_bool(0.3) {
        return test(random);
    }
    let (left, a) = condition(random, test, depth - 1);
    let (right, b) = condition(random, test, depth - 1);
    let joined = |decisive: bool| {
        let verdict = |(&a, &b): (&Option<bool>, &Option<bool>)| {
            if [a, b].contains(&Some(decisive)) { Some(decisive) } else { a.and(b) }
        };
        a.iter().zip(&b).map(verdict).collect()
    };
    match random.random_range(0..3) {
        0 => (format!("({left} AND {right})"), joined(false)),
        1 => (format!("({left} or {right})"), joined(true)),
        _ => (format!("NOT ({left})"), a.iter().map(|verdict| verdict.map(|verdict| !verdict)).collect()),
    }
}

#[test]
fn a_filter_selects_the_rows_for_which_it_is_true() {
    for seed in 0..20 {
        let random = &mut seeded(seed);
        let model = model(random);
        for _ in 0..100 {
            let (sql, verdicts) = condition(random, &|random| test(random, &model), 3);
            let selected: Vec<usize> = parse(&sql).unwrap().select(&model).unwrap().ones().collect();
            assert_eq!(
                selected,
                Vec::from_iter((0..verdicts.len()).filter(|&row| verdicts[row] == Some(true))),
                "{sql}"
            );
        }
    }
}

#[test]
fn an_error_names_the_field() {
    let model = model(&mut seeded(0));
    for (sql, named) in [
        ("colour = 'red'", "`colour`"),
        ("price = 'low'", "`price`"),
        ("brand < 3", "`brand`"),
        ("price LIKE '1%'", "`price`"),
        ("date > 'soon'", "`date`"),
    ] {
        let error = parse(sql).unwrap().select(&model).unwrap_err().to_string();
        assert!(error.contains(named), "{sql}: {error}");
    }
}

#[test]
fn size_and_nesting_are_limited() {
    assert!(matches!(parse(&format!("{}a{}", "(".repeat(33), ")".repeat(33))), Err(FilterError::TooDeep)));
    assert!(matches!(parse(&format!("{}a", "NOT ".repeat(500))), Err(FilterError::TooDeep)));
    assert!(matches!(parse(&format!("a = 1{}", "+1".repeat(20_000))), Err(FilterError::TooLong)));
    // These would take 2^30 steps in a parser that backtracks.
    for opening in ["NOT (", "a IN (", "f(", "a = ANY(", "(a, "] {
        assert!(parse(&format!("{}+", opening.repeat(30))).is_err());
    }
    assert!(parse(&vec!["a = 1"; 200].join(" OR ")).is_ok());
    assert!(parse(&format!("a IN ({})", vec!["12345"; 10_000].join(","))).is_ok());
}

#[test]
fn the_deepest_filters_fit_half_of_a_threads_stack() {
    let deepest = || {
        let model = model(&mut seeded(1));
        let run = |sql: String| parse(&sql).and_then(|filter| filter.select(&model)).map_err(|error| error.to_string());
        let openings =
            ["(", "NOT (", "NOT NOT NOT (", "a IN (", "f(", "f(- - ", "a = ANY(", "(a, ", "[", "a OR b AND NOT ("];
        for opening in
            openings.into_iter().chain(["NOT ", "- ", "a = ", "a BETWEEN ", "a LIKE ", "a IN ", "{a: ", "a."])
        {
            for count in [32, 95, 190, 590] {
                let closing = ")".repeat(count * opening.matches('(').count());
                run(format!("{}order{closing}", opening.repeat(count))).ok();
            }
        }
        for suffix in ["+1", " OR TRUE", " IS NULL", " IN (1)", "[1]", "::a", " = 1"] {
            for (count, end) in [(295, ""), (590, ""), (295, " IS 1"), (590, "."), (590, " = ANY(1")] {
                run(format!("order{}{end}", suffix.repeat(count))).ok();
            }
        }
        run(format!("{}order{}", "NOT (".repeat(32), ")".repeat(32)))
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(deepest).unwrap().join().unwrap().unwrap();
}

#[test]
fn no_soup_of_tokens_panics() {
    let random = &mut seeded(1);
    let model = model(&mut seeded(1));
    let tokens = "price brand tags ( ) , NOT AND OR IN IS NULL LIKE ANY BETWEEN = < - 1 1e999 'a' '%' \" ' [ ] . * :: ; DATE TRUE é :a item";
    let tokens: Vec<&str> = tokens.split(' ').collect();
    let soup = |_| Vec::from_iter((0..random.random_range(0..7)).map(|_| pick(random, &tokens))).join(" ");
    let accepted = (0..50_000).map(soup).filter(|sql| parse(sql).is_ok_and(|filter| filter.select(&model).is_ok()));
    assert!(accepted.count() > 100);
}

/// Knows the days of January 1970, which the world's dates are in.
pub fn read_date(text: &str) -> DateLiteral {
    let day = text.strip_prefix("1970-01-").and_then(|day| day.parse::<i64>().ok());
    day.map_or(DateLiteral::NoDate, |day| DateLiteral::At((day - 1) * alsike_engine::time::DAY))
}

fn parse(sql: &str) -> Result<Filter, FilterError> {
    Filter::parse(sql, read_date)
}
