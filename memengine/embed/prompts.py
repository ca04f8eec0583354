"""What a model expects before a question and before a passage."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

# Families that are trained with prompts which their configuration does not declare.
_UNDECLARED = {
    r"\be5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"\bbge-(small|base|large)-en": ("Represent this sentence for searching relevant passages: ", ""),
    r"\bnomic-embed-text": ("search_query: ", "search_document: "),
}


class Prompts(NamedTuple):
    query: str
    passage: str


def model_name(model: "SentenceTransformer") -> str:
    return str(getattr(model.tokenizer, "name_or_path", "") or model.model_card_data.base_model or "")


def prompts_of(model: "SentenceTransformer") -> Prompts:
    declared = model.prompts
    default = declared.get(model.default_prompt_name or "") or ""
    query = declared.get("query") or default
    passage = declared.get("document") or declared.get("passage") or declared.get("corpus") or default
    if not query and not passage:
        for family, prompts in _UNDECLARED.items():
            if re.search(family, model_name(model).lower()):
                return Prompts(*prompts)
    return Prompts(query, passage)
