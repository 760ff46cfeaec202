use std::collections::HashMap;
use std::sync::Arc;

use alsike_engine::catalog::Value;
use alsike_engine::event_class::{EventClass, Marks};
use alsike_engine::filter::FilterText;
use alsike_engine::histories::Pair;
use alsike_engine::ids::{Item, User};
use alsike_engine::matrix::floats;
use alsike_engine::model::Model;
use alsike_engine::popularity::{Scale, Votes};
use alsike_engine::recommender::{ItemSet, List, ListOptions, Profile, QueryError, Recommender, Similarity, Source};
use alsike_engine::top::Scored;
use rand::RngExt;

use crate::content::{sometimes_with_content, with_content};
use crate::rules::{Asked, merged, with_rules};
use crate::world::{Random, dot, model, model_of, pick, seeded, sometimes_with_order};

fn some_items(random: &mut Random, model: &Model, share: f64) -> ItemSet {
    (0..model.items.len() as u32).filter(|_| random.random_bool(share)).map(Item).collect()
}

fn options(random: &mut Random, model: &Model) -> Asked {
    let caps = [("brand", 2), ("tags", 3), ("price", 1)].into_iter().filter(|_| random.random_bool(0.12));
    let options = ListOptions {
        max_per: caps.map(|(field, most)| (field.into(), most)).collect(),
        count: pick(random, &[1, 10, 10, 50, 1000]),
        offset: pick(random, &[0, 0, 7]),
        exclude: if random.random_bool(0.3) { some_items(random, model, 0.2) } else { ItemSet::default() },
        candidates: random.random_bool(0.2).then(|| some_items(random, model, 0.3)),
        include_seen: random.random_bool(0.3),
        only_seen: random.random_bool(0.15),
        hide_after: pick(random, &[None, None, Some(Marks::ALL), Some(Marks::of_class(EventClass::View))]),
        diversity: pick(random, &[0.0, 0.0, 0.0, 0.4, 1.0]),
        ..ListOptions::default()
    };
    with_rules(random, model, options)
}

fn cosine(model: &Model, a: Item, b: Item) -> f64 {
    cosine_of(floats(model.item_factors(a)), floats(model.item_factors(b)))
}

fn cosine_of(a: &[f32], b: &[f32]) -> f64 {
    Some(dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).filter(|cosine| cosine.is_finite()).unwrap_or(0.0)
}

/// Holds `list` to a full sort of `all`, the score of every item that the subject has one for.
fn assert_is_best(
    recommender: &Recommender,
    list: &[Scored],
    all: &[Scored],
    (profile, cart): (&Profile, &[Item]),
    asked: &Asked,
) {
    let options = &asked.options;
    let model = recommender.model();
    let hiding = options.hide_after.unwrap_or(Marks::of_class(EventClass::Purchase));
    let seen: Vec<Item> = profile.pairs().filter(|pair| pair.marks.intersects(hiding)).map(|pair| pair.item).collect();
    let mut ranked: Vec<Scored> = all.iter().map(|&scored| asked.boosted(scored)).collect();
    ranked.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap().then(a.item.cmp(&b.item)));
    let is_wanted = |item: Item| {
        asked.passes[item.row()]
            && !options.exclude.contains(item)
            && options.candidates.as_ref().is_none_or(|candidates| candidates.contains(item))
    };
    let pins =
        asked.pins(|item| is_wanted(item) && !cart.contains(&item) && !recommender.hidden().contains(item.row()));
    let is_pinned = |item| pins.iter().any(|pin| pin.item == item);
    let groups_of = |item: Item| {
        options.max_per.iter().flat_map(move |(field, most)| {
            let values = match model.catalog.as_ref().unwrap().field(field).unwrap().column.get(item.row()) {
                Value::Null => vec![],
                Value::List(members) => members.into_iter().map(Value::Text).collect(),
                value => vec![value],
            };
            values.into_iter().map(move |value| (format!("{field} {value:?}"), *most))
        })
    };
    let mut counts: HashMap<String, usize> = HashMap::new();
    pins.iter().flat_map(|pin| groups_of(pin.item)).for_each(|(group, _)| *counts.entry(group).or_default() += 1);
    ranked.retain(|&Scored { item, .. }| {
        let is_allowed = is_wanted(item)
            && !is_pinned(item)
            && if options.only_seen { seen.contains(&item) } else { options.include_seen || !seen.contains(&item) };
        let is_taken = is_allowed && groups_of(item).all(|(group, most)| *counts.get(&group).unwrap_or(&0) < most);
        groups_of(item).filter(|_| is_taken).for_each(|(group, _)| *counts.entry(group).or_default() += 1);
        is_taken
    });
    let score =
        |item| asked.boosted(all.iter().copied().find(|it| it.item == item).unwrap_or(Scored { item, score: 0.0 }));
    let page = Vec::from_iter(merged(&pins, &ranked, score).into_iter().skip(options.offset).take(options.count));
    if options.diversity == 0.0 {
        return assert_eq!(list, page, "{options:?}");
    }
    let only_pins = |list: &[Scored]| Vec::from_iter(list.iter().map(|it| Some(*it).filter(|it| is_pinned(it.item))));
    assert_eq!(only_pins(list), only_pins(&page));
    let list = Vec::from_iter(list.iter().copied().filter(|it| !is_pinned(it.item)));
    if options.offset > 0 || list.is_empty() {
        return;
    }
    // Each pick must be as good as any in its window, to within rounding.
    let best = f64::from(ranked[0].score);
    let lowest = f64::from(ranked[ranked.len().min(100) - 1].score);
    for (place, picked) in list.iter().enumerate().take(12) {
        let worth = |it: &Scored| {
            let likeness = list[..place].iter().map(|placed| cosine(model, it.item, placed.item)).fold(0.0, f64::max);
            let relevance = ((f64::from(it.score) - lowest) / (best - lowest).max(1e-38)).max(-1e6);
            f64::from(1.0 - options.diversity) * relevance - f64::from(options.diversity) * likeness
        };
        assert!(ranked.iter().take(100).all(|other| worth(picked) >= worth(other) - 1e-4), "{options:?}");
        let at = ranked.iter().position(|it| it == picked).expect("a pick is eligible, and keeps its score");
        assert!(at < 100);
        ranked.remove(at);
    }
}

/// Every item's score, asked for one at a time so that nothing is pruned.
fn each_score(model: &Model, ask: impl Fn(&ListOptions) -> List) -> Vec<Scored> {
    let alone = |item| ListOptions {
        candidates: Some(ItemSet::from_iter([Item(item)])),
        include_seen: true,
        ..ListOptions::top(1)
    };
    (0..model.items.len() as u32).flat_map(|item| ask(&alone(item)).items).collect()
}

fn person<'a>(random: &mut Random, recommender: &'a Recommender) -> Profile<'a> {
    let share = pick(random, &[0.0, 0.0, 0.03]);
    let events =
        some_items(random, recommender.model(), share).iter().map(|&item| Pair::untyped(item, 3.0, 0)).collect();
    recommender.profile(random.random_bool(0.8).then(|| User(random.random_range(0..40))), events)
}

#[test]
fn every_option_agrees_with_a_full_sort_for_people() {
    let mut sources = Vec::new();
    for seed in 0..120 {
        let random = &mut seeded(seed);
        let recommender = sometimes_with_content(random);
        let model = recommender.model();
        let profile = person(random, &recommender);
        let all = each_score(model, |options| recommender.recommend(&profile, options).unwrap());
        assert!(all.len() == recommender.listable().count() || all.len() == recommender.most_popular().len());
        for _ in 0..25 {
            let asked = options(random, model);
            let list = recommender.recommend(&profile, &asked.options).unwrap();
            assert_eq!(recommender.recommend(&profile, &asked.options).unwrap().items, list.items);
            assert_is_best(&recommender, &list.items, &all, (&profile, &[]), &asked);
            sources.push(list.source);
        }
    }
    assert!([Source::Personal, Source::History, Source::Popular].iter().all(|source| sources.contains(source)));
}

/// A narrow filter's second list comes from a copy of the index's start, which so large a catalogue goes beyond.
#[test]
fn a_filter_that_is_used_again_gives_the_same_list() {
    for seed in 0..8 {
        let random = &mut seeded(seed);
        let recommender = Recommender::new(model_of(random, 50_000));
        let profile = recommender.profile(Some(User(random.random_range(0..40))), Vec::new());
        for most in [-0.5, 0.0, 7.0] {
            for count in [10, 10_000] {
                let sql = format!("price < {most} AND price > -{count}");
                let filter = Some(FilterText { sql, read_date: crate::filters::read_date });
                let options = ListOptions { filter, ..ListOptions::top(count) };
                let [first, second] = [(); 2].map(|()| recommender.recommend(&profile, &options).unwrap().items);
                assert!(first.len() >= 10 && first == second, "seed {seed}");
            }
        }
    }
}

#[test]
fn every_option_agrees_with_a_full_sort_for_carts() {
    for seed in 0..80 {
        let random = &mut seeded(seed);
        let recommender = sometimes_with_content(random);
        let model = recommender.model();
        let profile = person(random, &recommender);
        let cart: ItemSet =
            (0..pick(random, &[1, 3])).map(|_| Item(random.random_range(0..model.items.len() as u32))).collect();
        let kind = pick(
            random,
            &[Similarity::Taste, Similarity::Together, Similarity::Content][..2 + usize::from(model.content.is_some())],
        );
        let ask = |options: &ListOptions| recommender.similar(&cart, kind, &profile, options).unwrap();
        let all = each_score(model, ask);
        assert!(all.iter().all(|it| !cart.contains(it.item)));

        let likes =
            |user, item| model.histories.of(User(user)).any(|pair| pair.item == item && model.weighting().likes(pair));
        let shared = |a, b| (0..40).filter(|&user| likes(user, a) && likes(user, b)).count() as f64;
        let similarity = |a, b| match kind {
            Similarity::Taste => cosine(model, a, b),
            Similarity::Content => cosine_of(floats(model.embedding(a)), floats(model.embedding(b))),
            Similarity::Together => shared(a, b) / (shared(a, a) * shared(b, b)).sqrt().max(1.0),
        };
        for it in all.iter().take(40).filter(|_| ask(&ListOptions::top(1)).source != Source::Popular) {
            let expected = cart.iter().map(|&own| similarity(own, it.item)).sum::<f64>() / cart.len() as f64;
            assert!((f64::from(it.score) - expected).abs() < 1e-5, "seed {seed}: {} for {expected}", it.score);
        }
        for round in 0..26 {
            if round == 13 {
                recommender.prepare_similar();
            }
            let asked = options(random, model);
            assert_is_best(&recommender, &ask(&asked.options).items, &all, (&profile, &cart), &asked);
        }
    }
}

#[test]
fn every_option_agrees_with_a_full_sort_for_searches() {
    for seed in 0..60 {
        let random = &mut seeded(seed);
        let recommender = with_content(random);
        let model = recommender.model();
        let spaces = &recommender.embeddings().unwrap().spaces;
        let space = random.random_range(0..spaces.len());
        let vector: Vec<f32> = (0..spaces[space].width).map(|_| random.random_range(-9.0..9.0)).collect();
        let nobody = recommender.profile(None, Vec::new());
        let somebody = person(random, &recommender);
        for it in each_score(model, |options| recommender.search(space, &vector, &nobody, options).unwrap()) {
            let own = &model.embedding(it.item)[alsike_engine::content::Embeddings::blocks_of(spaces, space)];
            assert!((f64::from(it.score) - cosine_of(&vector, floats(own))).abs() < 1e-5, "seed {seed}");
        }
        let ask = |options: &ListOptions| recommender.search(space, &vector, &somebody, options).unwrap();
        let all = each_score(model, ask);
        for _ in 0..20 {
            let asked = options(random, model);
            assert_is_best(&recommender, &ask(&asked.options).items, &all, (&somebody, &[]), &asked);
        }
    }
}

#[test]
fn every_option_agrees_with_a_full_sort_for_live_charts() {
    let mut charted = 0;
    for seed in 0..60 {
        let random = &mut seeded(seed);
        let recommender = sometimes_with_content(random);
        let model = recommender.model();
        let scale = Scale::new(model, recommender.most_popular().first().copied(), 0);
        let votes = |&item: &Item| {
            let mut votes = Votes::default();
            votes.add(scale.votes(model, None, Pair::untyped(item, 5.0, 9)), f64::from(item.0 % 7));
            (item, votes)
        };
        let live = Vec::from_iter(some_items(random, model, 0.2).iter().map(votes));
        let chart = Arc::new(if seed % 2 == 0 { scale.popular(model, &live) } else { scale.trending(model, &live, 9) });
        charted += chart.order().len();
        let current = || chart.clone();
        let profile = person(random, &recommender).with_chart(&current);
        let ask = |options: &ListOptions| recommender.popular(&profile, options).unwrap();
        let all = each_score(model, ask);
        for _ in 0..20 {
            let asked = options(random, model);
            assert_is_best(&recommender, &ask(&asked.options).items, &all, (&profile, &[]), &asked);
        }
    }
    assert!(charted > 1000);
}

#[test]
fn a_limited_scan_gives_the_same_list_or_none() {
    let mut answered = 0;
    let mut refused = 0;
    for seed in 0..100 {
        let random = &mut seeded(seed);
        let plain = model(random);
        let recommender = Recommender::new(sometimes_with_order(random, plain));
        let profile = person(random, &recommender);
        let options = options(random, recommender.model()).options;
        let whole = recommender.recommend(&profile, &options).unwrap().items;
        for limit in [0, 500, 5000, 50_000] {
            match recommender.recommend(&profile, &ListOptions { scan_limit: Some(limit), ..options.clone() }) {
                Err(QueryError::PastScanLimit) => refused += 1,
                list => {
                    assert_eq!(list.unwrap().items, whole, "seed {seed}");
                    answered += 1;
                }
            }
        }
    }
    assert!(answered > 50 && refused > 50, "{answered} and {refused}");
}

#[test]
fn a_stored_user_scores_by_the_formula() {
    for seed in 0..100 {
        let random = &mut seeded(seed);
        let recommender = Recommender::new(model(random));
        let model = recommender.model();
        let user = User(random.random_range(0..40));
        let profile = recommender.profile(Some(user), Vec::new());
        let list =
            recommender.recommend(&profile, &ListOptions { include_seen: true, ..ListOptions::top(1000) }).unwrap();
        if list.source == Source::Popular {
            assert!(list.items.iter().all(|it| it.score == model.popularity[it.item.row()]));
            continue;
        }
        let users = &model.factors.users;
        let items = &model.factors.items;
        let weighting = model.weighting();
        let product = |item: usize| dot(users.factors.values(user.row()), items.factors.values(item));
        let trend = |item: usize| f64::from(model.trend[item]);
        let mut votes = vec![0.0; model.items.len()];
        for pair in profile.pairs().filter(|&pair| weighting.likes(pair)) {
            let (linked, weights) =
                model.neighbours.as_ref().map_or((&[][..], &[][..]), |links| links.row(pair.item.row()));
            for (&item, weight) in linked.iter().zip(weights) {
                votes[item as usize] += f64::from(weight * weighting.strength(pair).sqrt()) * trend(item as usize);
            }
        }
        profile.pairs().filter(|&pair| !weighting.likes(pair)).for_each(|pair| votes[pair.item.row()] = 0.0);
        let mut leaders = Vec::from_iter(
            (0..votes.len()).filter(|&item| votes[item] > 0.0 && !profile.items().contains(&(item as u32))),
        );
        leaders.sort_by(|&a, &b| (votes[b] as f32).total_cmp(&(votes[a] as f32)));
        let best_product = leaders.iter().take(64).map(|&item| product(item) * trend(item)).fold(1e-4, f64::max);
        let scale = leaders.first().map_or(0.0, |&item| best_product / votes[item]);
        let weight = model.settings.neighbours.map_or(0.0, |blend| f64::from(blend.weight));
        for Scored { item, score } in list.items {
            let row = item.row();
            let biases = model.calibration.mean_rating + users.bias(user.row()) + items.bias(item.row());
            let taste = product(row).min(product(row) * trend(row));
            let expected = (1.0 - weight) * taste + weight * scale * votes[row] + f64::from(biases);
            assert!(
                (f64::from(score) - expected).abs() <= 1e-4 * (1.0 + expected.abs()),
                "seed {seed}: {score} for {expected}"
            );
        }
    }
}

#[test]
fn contributions_and_bias_add_up_to_the_score() {
    let mut explained = 0;
    for seed in 0..150 {
        let random = &mut seeded(seed);
        let recommender = sometimes_with_content(random);
        let events = (0..20).map(|_| Pair {
            item: Item(random.random_range(0..recommender.model().items.len() as u32)),
            total: 2.0,
            last_time: 0,
            marks: Marks::UNTYPED,
        });
        let profile = recommender.profile(Some(User(0)), events.collect());
        let list = recommender.recommend(&profile, &ListOptions { explain: 1000, ..ListOptions::top(5) }).unwrap();
        for (scored, explanation) in list.items.iter().zip(&list.explanations) {
            let sum = explanation.bias + explanation.because.iter().map(|reason| reason.score).sum::<f32>();
            assert!(
                (sum - scored.score).abs() <= 0.01 * scored.score.abs() + 1e-4,
                "seed {seed}: {sum} for {} {:?}",
                scored.score,
                recommender.model().settings.objective
            );
            assert_eq!(explanation.because.len(), profile.items().len());
            explained += 1;
        }
    }
    assert!(explained > 300);
}

#[test]
fn pages_join_up() {
    for seed in 0..100 {
        let random = &mut seeded(seed);
        let recommender = sometimes_with_content(random);
        let profile = person(random, &recommender);
        let options = options(random, recommender.model()).options;
        let page = |offset, count| {
            recommender.recommend(&profile, &ListOptions { offset, count, ..options.clone() }).unwrap().items
        };
        assert_eq!([page(0, 10), page(10, 10), page(20, 10)].concat(), page(0, 30), "seed {seed}");
    }
}
