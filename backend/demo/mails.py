"""Generated support mails for a shop that does not exist. Some of them truly belong to two teams."""

import random
from dataclasses import dataclass

TEAMS = ("Refunds", "Delivery", "Account", "Payment")


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    labels: tuple[str, ...]
    """Every label that a careful person might give; none if it is not known."""


_REQUESTS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("Refunds",): (
        "I sent the {thing} back {when} and still have no refund.",
        "The {thing} is not what I expected. How do I return it and get my money back?",
        "My {thing} stopped working after two days. I don't want a replacement, just the money.",
        "You refunded only part of the price of the {thing} that I returned.",
        "I changed my mind about the {thing}. It is unopened, can you take it back?",
        "Please send a return label for the {thing}, it is the wrong size.",
        "I was given store credit for the {thing}, but I asked for cash back.",
        "Is it too late to send back the {thing} that I bought {when}?",
    ),
    ("Delivery",): (
        "Where is my {thing}? It should have come {when}.",
        "The tracking page for my {thing} has not moved since {day}.",
        "The courier says that my parcel was delivered, but there is nothing at my door.",
        "Can the {thing} come on {day} instead? Nobody will be home before that.",
        "The driver left my {thing} out in the rain.",
        "Only one of my two boxes turned up {when}. The {thing} is missing.",
        "Do you ship the {thing} to the islands, and how long does that take?",
        "My parcel has been sitting at the depot since {day}.",
    ),
    ("Account",): (
        "I can't log in, and the password reset mail never comes.",
        "Please close my profile and erase what you hold about me.",
        "How do I change the email address that I sign in with?",
        "Somebody else signed in as me {when}. Please lock them out.",
        "The code that you text me is always rejected, so I am locked out since {day}.",
        "I seem to have two profiles with you. Can they be merged?",
        "Stop sending me the newsletter, I unsubscribed {when}.",
        "My name is misspelt in my profile and I can't edit it.",
    ),
    ("Payment",): (
        "My card is declined every time I try to buy the {thing}.",
        "Can I pay for the {thing} in instalments?",
        "I need an invoice with VAT for the {thing} that I bought {when}.",
        "My voucher code gave no discount at the checkout.",
        "The bank transfer left {when}, but the order still says unpaid.",
        "There is a fee on my statement from {day} that I don't recognise.",
        "The checkout froze while I paid for the {thing}. Did it go through?",
        "Which cards do you accept? Mine is from abroad.",
    ),
    ("Refunds", "Delivery"): (
        "The {thing} never reached me, so give me back what I paid.",
        "The courier lost my {thing} {when}. I am done waiting and want a refund.",
        "The box was crushed on the way and the {thing} is in pieces. Money back, please.",
    ),
    ("Refunds", "Payment"): (
        "You charged me twice for the {thing}. Please return the second payment.",
        "The refund for my {thing} went to a card that has expired.",
    ),
    ("Account", "Payment"): ("I can't remove the old card that is saved in my profile.",),
}
_FILLERS = {
    "thing": (
        "kettle",
        "desk lamp",
        "rain jacket",
        "backpack",
        "toaster",
        "bike pump",
        "frying pan",
        "keyboard",
        "rug",
    ),
    "when": ("last week", "yesterday", "ten days ago", "before the holidays", "a month ago"),
    "day": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"),
}
_OPENINGS = ("", "Hello. ", "Hi, ", "Good morning. ", "This is my second mail. ", "Sorry to bother you. ")
_CLOSINGS = ("", " Thanks.", " Please help.", " I would like an answer today.", " Order {order}.", " Ref. {order}.")


def generate_mails(number: int, seed: int = 0) -> list[Example]:
    """So many different mails."""
    rng = random.Random(seed)
    requests = [(labels, request) for labels, group in _REQUESTS.items() for request in group]
    mails: dict[str, Example] = {}
    while len(mails) < number:
        labels, request = rng.choice(requests)
        words = {name: rng.choice(options) for name, options in _FILLERS.items()}
        text = (rng.choice(_OPENINGS) + request + rng.choice(_CLOSINGS)).format(
            order=rng.randrange(10_000, 99_999), **words
        )
        mails[text] = Example(text, labels)
    return list(mails.values())
