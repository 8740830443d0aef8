"""Write `expected.json`: seeded random expressions and their values from `TTree::Draw`.

Usage: python generate.py root
The arguments are the command that starts ROOT.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import uproot

EXPRESSION_COUNT = 600
# `d` is positive, so that divisions and logarithms are defined.
TABLE = {
    "x": ("float64", [0.5, -2.25, 3.0, 0.0, 7.5, -1.0]),
    "f": ("float32", [1.5, 0.25, -3.0, 2.0, 0.0, 4.75]),
    "d": ("float64", [2.0, 0.5, 4.0, 1.0, 8.0, 0.25]),
    "n": ("int32", [3, 7, 2, 9, 1, 12]),
    "q": ("int16", [-1, 1, -3, 2, 0, -8]),
    "flags": ("uint8", [4, 5, 1, 0, 255, 6]),
    "t": ("uint64", [100, 105, 3, 0, 500, 2]),
    "ok": ("bool", [True, False, False, True, True, False]),
}
DOCUMENTED_DIFFERENCES = [
    "n/(x-x)",
    "sqrt(-n)",
    "log(-n)",
    "log(x-x)",
    "log10(-n)",
    "exp(1000*n)",
    "2<n<8",
]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
INTEGERS = ["n", "q", "flags", "t", "ok", "1", "2", "3", "4", "0x6"]


def generate_expression(rng, depth):
    def generate_operand():
        operand = generate_expression(rng, depth - rng.choice([1, 1, 2]))
        return f"({operand})" if rng.random() < 0.55 else operand

    if depth <= 0:
        return rng.choice([*TABLE, *INTEGERS, "0.5", "2.5", "1e1"])
    left, right = generate_operand(), generate_operand()
    integer, other_integer = rng.choice(INTEGERS), rng.choice(INTEGERS)
    options = [
        f"{left}{rng.choice('+-*')}{right}",
        f"{left}{rng.choice('+-*')}{right}",
        f"{left}{rng.choice(COMPARISONS)}{right}",
        f"{left}{rng.choice(COMPARISONS)}{right}",
        f"{left}{rng.choice(['&&', '||'])}{right}",
        f"{left}/{rng.choice(['d', 'n', '4'])}",
        f"{left}%{rng.choice(['n', '2', '3'])}",
        f"{integer}{rng.choice('&|')}{rng.choice([other_integer, right])}",
        f"{left}{rng.choice(['^', '**'])}{rng.choice('23')}",
        f"{rng.choice('-!')}{left}",
        f"{rng.choice(['abs', 'TMath::Abs', 'sin', 'cos'])}({left})",
        f"{rng.choice(['min', 'max', 'hypot'])}({left},{right})",
        f"{rng.choice(['sqrt', 'log', 'log10'])}(1+abs({left}))",
    ]
    return rng.choice(options)


def evaluate_with_root(expressions, root_command):
    with tempfile.TemporaryDirectory() as directory:
        with uproot.recreate(Path(directory, "table.root")) as file:
            tree = file.mktree("tree", {name: data_type for name, (data_type, _) in TABLE.items()})
            tree.extend({name: np.array(rows, kind) for name, (kind, rows) in TABLE.items()})
        Path(directory, "draw.C").write_text(
            f"""#include <sys/wait.h>
            void draw() {{
                TFile file("table.root");
                auto tree = file.Get<TTree>("tree");
                tree->Draw("hypot(x, 1)", "", "goff");
                printf("RESULT %s\\n", gROOT->GetVersion());
                for (const char *text : {{{", ".join(map(json.dumps, expressions))}}}) {{
                    printf("\\nRESULT");
                    fflush(stdout);
                    // A child process, because ROOT crashes on a remainder by zero.
                    if (fork() == 0) {{
                        signal(SIGFPE, SIG_DFL);
                        auto row_count = tree->Draw(text, "", "goff");
                        for (int i = 0; i < row_count; ++i) printf(" %.13g", tree->GetV1()[i]);
                        fflush(stdout);
                        _exit(0);
                    }}
                    wait(nullptr);
                }}
            }}"""
        )
        command = [*root_command, "-l", "-b", "-q", "draw.C"]
        output = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    lines = [line.split()[1:] for line in output.stdout.splitlines() if line.startswith("RESULT")]
    values = [list(map(float, line)) for line in lines[1:]]
    return lines[0][0], dict(zip(expressions, values, strict=True))


def main():
    rng = random.Random(0)
    generated = {}
    while len(generated) < EXPRESSION_COUNT:
        generated[generate_expression(rng, rng.choice([2, 2, 3]))] = None
    version, values = evaluate_with_root([*generated, *DOCUMENTED_DIFFERENCES], sys.argv[1:])
    fixture = {
        "root_version": version,
        "table": TABLE,
        "differences": {text: values[text] for text in DOCUMENTED_DIFFERENCES},
        "expressions": {text: values[text] for text in generated},
    }
    content = json.dumps(fixture).replace('], "', '],\n"')
    Path(__file__).with_name("expected.json").write_text(content + "\n")


if __name__ == "__main__":
    main()
