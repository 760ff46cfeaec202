use alsike_engine::matrix::{Matrix, PackedBlock, Stored, floats, zeros};
use alsike_engine::settings::RegScaling;
use alsike_engine::solver::{Effort, Equation, Gram, RowSolver};
use rand::RngExt;

use crate::world::{gram, matrix, objective, pick, seeded};

/// `A` and `b` written out, with the bias last if there is one.
fn normal_equations(equation: &Equation, columns: &[u32], values: &[f32]) -> (Vec<Vec<f64>>, Vec<f64>) {
    let objective = equation.objective;
    let fixed = equation.factors;
    let size = fixed.width() + usize::from(objective.explicit);
    let mut a = vec![vec![0.0; size]; size];
    let mut b = vec![0.0; size];
    let mut add = |row: usize, weight: f64, target: f64| {
        let y: Vec<f64> = fixed.values(row).iter().map(|&value| value.into()).chain([1.0]).collect();
        for i in 0..size {
            b[i] += target * y[i];
            (0..size).for_each(|j| a[i][j] += weight * y[i] * y[j]);
        }
    };
    let alpha = f64::from(objective.alpha);
    for (&column, &value) in columns.iter().zip(values) {
        let row = column as usize;
        let value = f64::from(value);
        match objective.explicit {
            true => add(row, 1.0, value - f64::from(equation.mean_rating + equation.biases[row])),
            false => add(row, alpha * value.abs(), if value > 0.0 { 1.0 + alpha * value } else { 0.0 }),
        }
    }
    (0..fixed.rows()).filter(|_| !objective.explicit).for_each(|row| add(row, 1.0, 0.0));
    let n = values.iter().filter(|&&value| objective.explicit || value > 0.0).count() as f64;
    let scale = match objective.reg_scaling {
        RegScaling::None => 1.0,
        RegScaling::Count => n.max(1e-9),
        RegScaling::Frequency => n * if objective.explicit { 1.0 } else { alpha } + fixed.rows() as f64,
    };
    for (i, row) in a.iter_mut().enumerate() {
        row[i] += if i < fixed.width() { f64::from(objective.reg) * scale } else { objective.bias_reg.into() };
    }
    (a, b)
}

/// Gauss-Seidel run to a standstill, with the first `bounded` coordinates kept from going below zero.
fn exact(a: &[Vec<f64>], b: &[f64], bounded: usize) -> Vec<f64> {
    let mut x = vec![0.0; b.len()];
    loop {
        let mut moved = 0.0f64;
        for i in 0..x.len() {
            let free = x[i] + (b[i] - a[i].iter().zip(&x).map(|(a, x)| a * x).sum::<f64>()) / a[i][i];
            let next = if i < bounded { free.max(0.0) } else { free };
            moved = moved.max((next - std::mem::replace(&mut x[i], next)).abs());
        }
        if moved < 1e-10 {
            return x;
        }
    }
}

fn solve<B: Stored>(equation: &Equation<B>, events: (&[u32], &[f32]), efforts: &[Effort]) -> Vec<f64> {
    let mut factors = zeros(equation.factors.width());
    let mut bias = 0.0;
    let mut solver = RowSolver::new(equation);
    efforts.iter().for_each(|&effort| solver.solve(equation, events, effort, (&mut factors, &mut bias)));
    let (used, padding) = floats(&factors).split_at(equation.factors.width());
    assert!(padding.iter().all(|&value| value == 0.0));
    used.iter().chain(equation.objective.explicit.then_some(&bias)).map(|&value| value.into()).collect()
}

#[test]
fn the_fast_solver_agrees_with_an_exact_one() {
    for seed in 0..300 {
        let random = &mut seeded(seed);
        let objective = objective(random);
        let width = pick(random, &[1, 7, 8, 9, 16, 33, 65]);
        let rows = 90;
        let factors = matrix(random, rows, width, objective.nonnegative);
        let biases: Vec<f32> = (0..rows).map(|_| random.random_range(-1.0..1.0)).collect();
        let columns: Vec<u32> = (0..pick(random, &[0, 1, 7, 8, 9, 65])).map(|at| at + at / 4).collect();
        let values: Vec<f32> = columns.iter().map(|_| pick(random, &[-2.0, 0.0, 0.5, 1.0, 1.0, 5.0])).collect();
        let gram = Gram::new(gram(&factors));
        let equation =
            Equation { ignored_rows: 0, objective, factors: &factors, biases: &biases, mean_rating: 1.5, gram: &gram };

        let (a, b) = normal_equations(&equation, &columns, &values);
        let expected = exact(&a, &b, if objective.nonnegative { width } else { 0 });
        // In the norm of A, which is how far the loss and the scores are off.
        let energy = |x: &[f64]| {
            a.iter().zip(x).map(|(row, xi)| xi * row.iter().zip(x).map(|(a, x)| a * x).sum::<f64>()).sum::<f64>()
        };
        let check = |found: Vec<f64>, tolerance: f64, how: &str| {
            let error: Vec<f64> = found.iter().zip(&expected).map(|(found, expected)| found - expected).collect();
            assert!(
                energy(&error).sqrt() <= tolerance * energy(&expected).sqrt() + 1e-9,
                "seed {seed}, {how}: {objective:?}"
            );
        };
        let events = (&columns[..], &values[..]);
        check(solve(&equation, events, &[Effort::EXACT]), 1e-3, "to tolerance");
        check(solve(&equation, events, &[Effort::Steps { steps: 2, relaxation: 1.0 }; 1000]), 1e-2, "in short steps");

        let mut packed = Matrix::<PackedBlock>::zeros(rows, width);
        packed.blocks_mut().iter_mut().zip(factors.blocks()).for_each(|(packed, block)| *packed = block.into());
        let equation =
            Equation { ignored_rows: 0, objective, factors: &packed, biases: &biases, mean_rating: 1.5, gram: &gram };
        check(solve(&equation, events, &[Effort::EXACT]), 2e-2, "from packed rows");
    }
}
