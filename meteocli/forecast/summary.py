"""What a model file holds, in words."""

from meteocli.data.times import format_span, format_time, parse_span
from meteocli.errors import listing
from meteocli.forecast.model_file import Model


def summarise_model(model: Model) -> dict[str, str]:
    step, training = parse_span(model.step), model.training
    facts = {
        "kind": "model",
        "model": model.name + (f", standing in for {training['asked_for']}" if "asked_for" in training else ""),
        "targets": listing(f"{name} ({model.units[name]})" if model.units[name] else name for name in model.targets),
        "inputs": listing(model.variables, 40),
        "guidance": listing(model.guidance, 40),
        "step": model.step,
        "history": format_span(model.history * step),
        "horizon": format_span(model.horizon * step),
    }
    if ids := model.places.get("station_id"):
        facts["stations"] = f"{len(ids):,}: {listing(ids, 8)}"
    else:
        facts["cells"] = " × ".join(f"{len(axis):,} {dim}" for dim, axis in model.places.items())
    facts |= {name.replace("_", " "): format_time(moment) for name, moment in model.split.items() if moment}
    if "steps" in training:
        facts["steps"] = (
            f"{training['steps']} planned, {training['steps_run']} run, the best at {training['best_step']}"
        )
        facts |= {name: str(training[name]) for name in ("interrupted", "processes") if name in training}
        facts["seed"] = f"{training['seed']}, on {training['device']}"
    facts["options"] = " ".join(f"{name}={value}" for name, value in vars(model.options).items())
    facts["numbers stored"] = f"{sum(array.size for array in model.arrays.values()):,}"
    return {name: fact for name, fact in facts.items() if fact}


def importance_rows(model: Model) -> list[dict[str, object]]:
    return [
        {"input": name, "importance": share, "used": "yes" if name in model.variables else ""}
        for name, share in model.importances.items()
    ]
