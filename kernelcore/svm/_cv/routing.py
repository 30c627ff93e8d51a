"""The routing of a search's sample weights, groups and other metadata, as in `GridSearchCV`.

With scikit-learn's metadata routing on, scorers and splitters get what they request. The search's
own requests stand for those of its SVM. One thing differs from `GridSearchCV`: where a request
for `sample_weight` is unset, the weights are used, and no error is raised.
"""

import inspect
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from kernelcore._validation.ignored import warn_at_caller
from kernelcore.svm._cv.scoring import ScorerArguments, Scoring

_WEIGHTS = "sample_weight"


def build_router(search: Any, scoring: Scoring) -> MetadataRouter:
    own = search._get_metadata_request()
    router = MetadataRouter(owner=search)
    router.add(splitter=search.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    to_scorer = MethodMapping().add(caller="fit", callee="score")
    to_scorer.add(caller="score", callee="score")
    requests = _scorer_requests(search, scoring)
    if _is_unset(own) and not any(map(_is_unset, requests.values())):
        own.score.add_request(param=_WEIGHTS, alias=False)  # The scorers' requests decide.
    for name, request in requests.items():
        if _is_unset(request):
            request.score.add_request(param=_WEIGHTS, alias=False)  # `route` passes the weights.
        router.add(method_mapping=to_scorer, **{f"scorer {name}": request})
    return router.add_self_request(own)


def route(
    search: Any, scoring: Scoring, method: str, metadata: dict[str, Any]
) -> tuple[Any, dict[str, Any], ScorerArguments]:
    """Distribute the keyword arguments of the search's `fit` or `score`.

    Return the sample weights for the SVM, and the keyword arguments for the splitter and scorers.
    """
    given = {key: value for key, value in metadata.items() if value is not None}
    if not get_config()["enable_metadata_routing"]:
        scorers = _route_by_signature(scoring, method, given)
        return given.get(_WEIGHTS), {"groups": given.get("groups")}, scorers
    routed = process_routing(build_router(search, scoring), method, **given)
    scorers = {}
    for name, request in _scorer_requests(search, scoring).items():
        scorers[name] = dict(routed[f"scorer {name}"]["score"])
        if _is_unset(request) and _WEIGHTS in given:
            scorers[name][_WEIGHTS] = given[_WEIGHTS]
    declined = search._get_metadata_request().fit.requests.get(_WEIGHTS) is False
    return None if declined else given.get(_WEIGHTS), routed["splitter"].get("split", {}), scorers


def _route_by_signature(scoring: Scoring, method: str, given: dict[str, Any]) -> ScorerArguments:
    """Route as `GridSearchCV` does when metadata routing is disabled."""
    known = {_WEIGHTS, "groups"} if method == "fit" else {_WEIGHTS}
    if unknown := sorted(given.keys() - known):
        raise TypeError(
            f"{method} got the unexpected keyword arguments {unknown}. Passing them on needs "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    scorers: ScorerArguments = {name: {} for name in scoring.scorers}
    for name, scorer in scoring.scorers.items():
        if _WEIGHTS in given and _accepts_weights(scorer):
            scorers[name][_WEIGHTS] = given[_WEIGHTS]
        elif _WEIGHTS in given:
            message = f"The scoring {scorer} does not support sample_weight, so it is unweighted."
            warn_at_caller(message, UserWarning)
    return scorers


def _accepts_weights(scorer: Any) -> bool:
    """scikit-learn's scorers take any keyword, but know whether their metric takes weights."""
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    if hasattr(scorer, "_score_func"):  # Those of scikit-learn 1.6 lack that method.
        return _WEIGHTS in inspect.signature(scorer._score_func).parameters
    return not {_WEIGHTS, "kwargs"}.isdisjoint(inspect.signature(scorer).parameters)


def _scorer_requests(search: Any, scoring: Scoring) -> dict[str, Any]:
    """Return a copy of each scorer's metadata requests."""
    if scoring.is_default:
        return {"score": search._get_metadata_request()}
    return {name: _scorer_request(scorer) for name, scorer in scoring.scorers.items()}


def _scorer_request(scorer: Any) -> Any:
    request = get_routing_for_object(scorer)
    # Before scikit-learn 1.9, a scorer's default request does not list its metric's parameters.
    has_default_request = hasattr(scorer, "_score_func") and "_metadata_request" not in vars(scorer)
    if has_default_request and _accepts_weights(scorer):
        request.score.add_request(param=_WEIGHTS, alias=None)
    return request


def _is_unset(request: Any) -> bool:
    """Tell whether a scorer accepts sample weights, but has not said if it wants them."""
    return isinstance(request, MetadataRequest) and request.score.requests.get(_WEIGHTS, 0) is None
