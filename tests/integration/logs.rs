//! Event logs and catalogues to train on.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::harness::Workspace;

/// The smallest log in which users overlap.
pub const BASE: &str = "user,item,value\na,x,1\na,y,1\nb,y,1\nb,z,1\nc,z,1\nc,w,1\n";
/// The same, on the first days of 2024.
pub const TIMED: &str = "user,item,value,timestamp\na,x,1,2024-01-01\na,y,1,2024-01-02\nb,y,1,2024-01-03\n\
    b,z,1,2024-01-04\nc,z,1,2024-01-05\nc,w,1,2024-01-06\n";
/// For tests that are not about the model.
pub const QUICK: &[&str] = &["--plain", "--factors", "8", "--iterations", "3"];
const TASTES: usize = 6;

pub fn seeded(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

#[derive(Clone, Copy)]
pub enum Values {
    Quantities,
    Plays,
    Ratings,
}

/// Users who mostly keep to one taste, and to the popular items in it. Ids count from 0.
#[derive(Clone, Copy)]
pub struct Shape {
    pub users: usize,
    pub items: usize,
    pub events_each: usize,
    pub values: Values,
    pub timed: bool,
}

pub const SHOP: Shape = Shape { users: 300, items: 120, events_each: 15, values: Values::Quantities, timed: true };

impl Shape {
    pub fn csv(self) -> String {
        let mut random = seeded(1);
        let value_name = match self.values {
            Values::Quantities => "quantity",
            Values::Plays => "plays",
            Values::Ratings => "rating",
        };
        let mut text = format!("user_id,item_id,{value_name}{}\n", if self.timed { ",timestamp" } else { "" });
        for user in (0..self.users).flat_map(|user| std::iter::repeat_n(user, self.events_each)) {
            let taste = if random.random_bool(0.8) { user % TASTES } else { random.random_range(0..TASTES) };
            let item = (random.random::<f64>().powi(2) * (self.items / TASTES) as f64) as usize * TASTES + taste;
            let value = match self.values {
                Values::Quantities => f64::from(random.random_range(1..8)) / 2.0,
                Values::Plays => random.random_range(0.0005..1.0_f64).recip().floor(),
                Values::Ratings => f64::from(random.random_range(1..=3) + 2 * i32::from(taste == user % TASTES)),
            };
            let time = format!(",{}", 1_760_000_000 + random.random_range(0..10_000_000));
            text += &format!("{user},{item},{value}{}\n", if self.timed { &time } else { "" });
        }
        text
    }

    /// A model with a catalogue, in which item `n` costs `n` and is of brand `n % 5`.
    pub fn trained(self, flags: &[&str]) -> Workspace {
        let rows: String = (0..self.items).map(|item| format!("{item},Item {item},{item},b{}\n", item % 5)).collect();
        let workspace = Workspace::new();
        workspace.write("items.csv", format!("item_id,title,price,brand\n{rows}"));
        workspace.train(self.csv(), &[&["--catalog", "items.csv"], flags].concat()).succeeds();
        workspace
    }
}
