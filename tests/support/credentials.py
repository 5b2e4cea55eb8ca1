"""Made-up credentials, built at run time so that no scanner finds one in this repository."""

import random
import string


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def github_token(seed=0):
    return "ghp_" + noise(36, seed=seed)


def private_key(seed=0):
    lines = [noise(64, seed=f"{seed} {line}") for line in range(5)]
    label = "RSA PRIVATE KEY-----"
    return "\n".join([f"-----BEGIN {label}", *lines, noise(10) + "==", f"-----END {label}", ""])
