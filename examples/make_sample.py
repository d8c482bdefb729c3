"""Writes examples/sample anew: a snapshot of a bicycle shop's help pages, and some questions.

It needs requirements/tests.txt, onnxruntime, tokenizers<1 and huggingface_hub:

    PYTHONPATH=tests python examples/make_sample.py
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from support.encodings import Field
from support.snapshots import Bucket, at

MODEL = "Xenova/all-MiniLM-L6-v2"
PAGES = {
    "orders": [
        "You can cancel an order until it leaves our warehouse.",
        "Your tracking link arrives by e-mail when the parcel ships.",
        "Delivery takes two to four working days.",
        "We ship to every country in the European Union.",
        "If the box arrives damaged, photograph it before you open it.",
        "Change the delivery address on your order page.",
    ],
    "returns": [
        "Return an unused bike within 14 days for a full refund.",
        "Refunds reach your card within five working days.",
        "Return shipping is free with the code SUMMER.",
        "Exchange a frame for another size at no charge.",
        "Helmets that have been in a crash cannot be returned.",
        "The frame has a ten-year warranty against cracks.",
    ],
    "repairs": [
        "To mend a puncture, remove the wheel and patch the inner tube.",
        "Pump road tyres to six bar, and check the pressure weekly.",
        "Squealing brakes usually mean oil on the pads or the disc.",
        "Replace brake pads when less than a millimetre is left.",
        "Clean and oil the chain after every wet ride.",
        "If the gears skip, turn the barrel adjuster a quarter turn.",
        "A wobbling wheel needs its spokes trued.",
        "Set the saddle so that your knee bends slightly at the lowest pedal position.",
    ],
    "e-bikes": [
        "A full battery lasts about 80 kilometres on flat roads.",
        "Cold weather shortens the range; keep the battery indoors in winter.",
        "Charging from empty takes four hours.",
        "The motor stops assisting at 25 km/h.",
        "Never wash the motor with a pressure washer.",
    ],
    "account": [
        "Reset a forgotten password from the sign-in page.",
        "Download your invoices from your account.",
        "Ask us to erase your personal data at any time.",
        "Pay in twelve monthly instalments without interest.",
        "Register your frame number in case the bike is stolen.",
    ],
}
DELETED_ID, REWRITTEN_ID = 9, 7
REWRITTEN = "Return an unused bike within 30 days for a full refund."
QUESTIONS = [
    "How long do I have to send it back?",
    "I have a flat tire",
    "How far can I ride on one charge?",
]


def embed(texts: list[str]) -> Any:
    """The mean of the model's token vectors, at unit length."""
    onnxruntime.disable_telemetry_events()
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    vectors = []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vectors.append(model.run(None, inputs)[0][0].mean(0))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    folder = Path(__file__).parent / "sample"
    shutil.rmtree(folder, ignore_errors=True)
    fields = [
        Field(100, "id", "Int64", primary=True),
        Field(101, "topic", "VarChar", params={"max_length": 16}),
        Field(102, "text", "VarChar", params={"max_length": 256}),
        Field(103, "embedding", "FloatVector", params={"dim": 384}),
    ]
    bucket = Bucket(folder, fields, name="help_pages")
    topics = [topic for topic, texts in PAGES.items() for _ in texts]
    texts = [text for texts in PAGES.values() for text in texts]
    ids = range(1, len(texts) + 1)
    bucket.add_segment({"id": ids, "topic": topics, "text": texts, "embedding": embed(texts)})
    page = {"id": [REWRITTEN_ID], "topic": ["returns"], "text": [REWRITTEN]}
    bucket.add_segment({**page, "embedding": embed([REWRITTEN])}, at(2))
    bucket.add_l0([(DELETED_ID, at(1)), (REWRITTEN_ID, at(2))])
    source = bucket.snapshot()
    source.rename(folder / "snapshot.json")
    source.parent.rmdir()

    vectors = embed(QUESTIONS).astype(float).round(5).tolist()
    lines = (
        json.dumps({"text": q, "embedding": v}) for q, v in zip(QUESTIONS, vectors, strict=True)
    )
    (folder / "questions.jsonl").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
