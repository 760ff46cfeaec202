use std::sync::Arc;

use super::*;
use crate::catalog::Value;

fn fields() -> Vec<Field> {
    let field = |name: &str, kind, values: &[Value]| {
        let mut column = Column::new(kind);
        values.iter().for_each(|value| column.push(value));
        Field { name: name.into(), column: Arc::new(column) }
    };
    vec![
        field("category", FieldType::Text, &["Kitchen", "Home office", "Baker's", "Toys"].map(Value::Text)),
        field("price", FieldType::Number, &[Value::Number(3.0)]),
        field("on sale", FieldType::Boolean, &[Value::Boolean(true)]),
        field("genres", FieldType::List, &[Value::List(vec!["Comedy", "Drama"])]),
    ]
}

#[test]
fn common_slips_are_mended() {
    for (typed, meant) in [
        ("category = Kitchen", "category = 'Kitchen'"),
        ("category = \"Kitchen\"", "category = 'Kitchen'"),
        ("category=Home office and price<3", "category='Home office' and price<3"),
        ("category = ‘Kitchen’ OR category = “Toys”", "category = 'Kitchen' OR category = 'Toys'"),
        ("category = 'Kitchen", "category = 'Kitchen'"),
        ("category = 'Baker's'", "category = 'Baker''s'"),
        ("category NOT IN [Kitchen, toys]", "category NOT IN ('Kitchen', 'Toys')"),
        ("category LIKE Kit%", "category LIKE 'Kit%'"),
        ("price>1&&price<3 || !\"on sale\"", "price>1 AND price<3 OR NOT \"on sale\""),
        ("10 < price < 20", "10 < price AND price < 20"),
        ("WHERE price => '3'", "price >= 3"),
        ("category != null", "category IS NOT NULL"),
        ("prize < 20 AND on_sale", "price < 20 AND \"on sale\""),
        ("Comedy IN genres", "'Comedy' IN genres"),
        ("category = 3 && price < item.price * 1.2", "category = '3' AND price < item.price * 1.2"),
    ] {
        assert_eq!(mended(typed, &fields()).map(|it| it.sql).as_deref(), Some(meant), "{typed}");
    }
}

#[test]
fn only_a_value_that_is_near_and_absent_is_replaced() {
    let meant = |sql| with_nearest_values(sql, &fields()).map(|it| it.sql);
    assert_eq!(
        meant("category = 'kitchn' AND 'Dramma' IN genres").unwrap(),
        "category = 'Kitchen' AND 'Drama' IN genres"
    );
    for sql in ["category = 'Kitchen'", "category = 'Cars'", "category LIKE 'kitchen'", "category < 'Toy'"] {
        assert_eq!(meant(sql), None, "{sql}");
    }
}

#[test]
fn no_sequence_of_words_panics() {
    let words = ["category", "x", "=", "<", "(", ",", "in", "not", "null", "'", "“", "é", "&&", "where", "1"];
    let fields = fields();
    let sequences = (0..words.len().pow(4)).map(|number| {
        let sql = [0, 1, 2, 3].map(|place| words[number / words.len().pow(place) % words.len()]).join(" ");
        mended(&sql, &fields)
    });
    assert!(sequences.flatten().count() > 1000);
}
