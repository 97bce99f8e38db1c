"""Run a contender in a separate process, and print each seed's epochs as JSON."""

import json
import sys
from pkgutil import resolve_name

if __name__ == "__main__":
    module, function, recipe_name, seed_count = sys.argv[1:]
    train_recipe = resolve_name(f"benchmarks.{module}:{function}")
    print(json.dumps(train_recipe(recipe_name, list(range(int(seed_count))))))
