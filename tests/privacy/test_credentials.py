import hashlib
import json
import string
import uuid

import pytest

from memengine.text.credentials import redacted
from tests.privacy.support import KEY, TOKEN, noise, private_key

CREDENTIALS = {
    "OpenAI": KEY,
    "OpenAI, old": "sk-" + noise(48),
    "DeepSeek": "sk-" + noise(32, "0123456789abcdef"),
    "OpenRouter": "sk-" + "or-v1-" + noise(64, "0123456789abcdef"),
    "Anthropic": "sk-" + "ant-api03-" + noise(40) + "_-" + noise(53),
    "GitHub": TOKEN,
    "GitHub, fine-grained": "github" + "_pat_" + noise(22) + "_" + noise(59),
    "GitLab": "glpat" + "-" + noise(20),
    "AWS": "AKIA" + noise(16, string.ascii_uppercase),
    "Google": "AIza" + noise(35),
    "Google client": "GOCSPX" + "-" + noise(28),
    "Google OAuth": "ya29" + "." + noise(120),
    "Slack": "xoxb" + "-1234567890-1234567890-" + noise(24),
    "Stripe": "sk" + "_live_" + noise(24),
    "Stripe webhook": "whsec" + "_" + noise(32),
    "Hugging Face": "hf" + "_" + noise(34),
    "Groq": "gsk" + "_" + noise(52),
    "memengine": "memk" + "_" + "0a1b2c3d4e5f6789abcdef01" * 3,
    "xAI": "xai" + "-" + noise(80),
    "npm": "npm" + "_" + noise(36),
    "PyPI": "pypi" + "-AgE" + noise(90),
    "SendGrid": "SG" + "." + noise(22) + "." + noise(43),
    "JWT": ".".join(["eyJ" + noise(30), "eyJ" + noise(60), noise(43)]),
    "DigitalOcean": "dop" + "_v1_" + noise(64, "0123456789abcdef"),
    "Shopify": "shpat" + "_" + noise(32, "0123456789abcdef"),
    "Vault": "hvs" + "." + noise(90),
    "Databricks": "dapi" + noise(32, "0123456789abcdef"),
    "Docker": "dckr" + "_pat_" + noise(27),
    "Perplexity": "pplx" + "-" + noise(48),
    "PEM": private_key(),
    "PKCS 8": private_key("", "\r\n"),
    "PEM on one line": private_key("OPENSSH ", " "),
    "PEM with headers": private_key(headers=["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", ""]),
    "PEM cut short": private_key(ended=False),
    "PEM in a listing": private_key(joint="\n    12\t"),
    "PEM in a diff": private_key(joint="\n-"),
    "PEM in a coloured diff": private_key(joint="\x1b[m\n\x1b[32m+"),
    "PEM in a comment": private_key(joint="\n// "),
    "PEM in HTML": private_key(joint="<br>"),
    "PEM in source code": private_key(joint='\\n" +\n    "'),
}


@pytest.mark.parametrize("secret", CREDENTIALS.values(), ids=CREDENTIALS)
@pytest.mark.parametrize("before", ["", "KEY=", "密钥是", "line\n", "\x1b[1;32m", "?key%3D"])
def test_a_credential_goes_whole_from_text_and_from_json(secret, before):
    clean = redacted(f"{before}{secret}; next")
    assert clean.startswith(f"{before}[redacted ") and clean.endswith("]; next") and len(clean) < len(before) + 40
    assert json.loads(redacted(json.dumps({"a": f"{before}{secret}; next"}))) == {"a": clean}
    assert redacted(clean) == clean


def test_a_secret_with_no_prefix_is_known_by_its_label():
    assert redacted(f"aws_secret_access_key = {noise(40)}") == "aws_secret_access_key = [redacted AWS secret]"
    hook = "https://hooks.slack" + ".com/services/"
    assert redacted(f"{hook}T{noise(9)}/B{noise(10)}/{noise(24)}") == f"{hook}[redacted Slack webhook]"


@pytest.mark.parametrize("before", ["\x1b[01;31m\x1b[K", "\x1b[38;2;255;255;255m", "?key%3d", "\\x00", "ghs_12345_"])
@pytest.mark.parametrize("kind", ["GitHub", "JWT"])
def test_colours_escapes_and_prefixes_hide_no_credential(before, kind):
    assert redacted(before + CREDENTIALS[kind]).startswith(f"{before}[redacted ")


@pytest.mark.parametrize(
    "form",
    [
        "AWS Secret Access Key: {}",
        "aws-secret-access-key: {}",
        "awsSecretAccessKey = '{}'",
        "AWS_SECRET_KEY={}",
        "<SecretAccessKey>{}</SecretAccessKey>",
        "**AWS_SECRET_ACCESS_KEY**: `{}`",
        "- name: AWS_SECRET_ACCESS_KEY\n  value: {}",
    ],
)
def test_an_aws_secret_is_known_by_any_spelling_of_its_label(form):
    given, clean = form.format(noise(40)), form.format("[redacted AWS secret]")
    assert redacted(given) == clean and redacted(json.dumps(given)) == json.dumps(clean)


def test_the_name_of_a_field_is_a_label():
    fields = {"env": {"AWS_SECRET_ACCESS_KEY": noise(40), "COMMIT": noise(40), "SecretAccessKey": "unset"}}
    assert redacted(fields) == {"env": fields["env"] | {"AWS_SECRET_ACCESS_KEY": "[redacted AWS secret]"}}


def test_fields_that_are_named_by_credentials_keep_their_values():
    clean = redacted({TOKEN: "alice", f"{TOKEN}0": "bob"})
    assert list(clean.values()) == ["alice", "bob"] and TOKEN not in str(clean) and redacted(clean) == clean


def test_a_private_key_as_a_list_of_lines_leaves_valid_json():
    spelt = json.dumps({"lines": private_key().splitlines(), "next": 1})
    assert json.loads(redacted(spelt)) == {"lines": ["[redacted private key]"], "next": 1}


@pytest.mark.parametrize(
    "text",
    [
        hashlib.sha1(b"").hexdigest(),
        hashlib.sha256(b"").hexdigest(),
        str(uuid.UUID(int=2**100)),
        f"task-{noise(40)} and disk-{noise(40)}",
        "sk-learn-pipeline-with-custom-transformers sk-admin-dashboard-header-component sk-internationalization",
        "hf_hub_download(repo) npm_config_registry xoxb-your-token-goes-here",
        "ssh-ed25519 AAAA" + noise(64),
        private_key().replace("PRIVATE", "PUBLIC"),
        f'if line == "{private_key().splitlines()[0]}": return parse_the_private_key(line)',
        "ASIAMARKETREPORT2024.pdf and AKIAPROJECTSUMMARY22",
        "sk-test-internationalization-feature-flag sk-proj-onboarding-checklist-for-managers",
    ],
)
def test_hashes_and_ordinary_identifiers_survive(text):
    assert redacted(text) == text
