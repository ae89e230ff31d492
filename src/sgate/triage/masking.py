"""Hides credentials in text that sgate quotes, by their form or label, so commit hashes and digests stay.

Secrets whose values are known are masked earlier, by `sgate.runner.log.masking`.
"""

from __future__ import annotations

from sgate.host.scan.patterns import compiled

_MASK = "***"
_LABEL = (
    r"(?:(?<![be]os_|pad_|unk_|sep_|cls_|num_|max_|per_)token"  # those are a language model's
    r"|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private|account)[_-]?key)"
)
_VALUE = r"\"[^\"]+\"|'[^']+'|[^\s\"'&,;]+"
_UNLIKE_PROSE = r"[\"']?(?:[\w/+.-]{16}|(?=[a-z]*\d)\w{8})"

# Group 1 is kept.
_SECRETS = (
    r"()\bghs_[\w-]+\.[\w-]{8,}\.[\w-]{8,}",  # an App's token, which holds a JWT
    r"()\b(?:gh[pousr]_|github_pat_|gl(?:pat|rt|cbt|dt)-|xox[abprs]-|nvapi-|pypi-|dckr_pat_)[\w-]{16,}",
    r"()\b(?:sk-|[sr]k_live_|hvs\.)(?=[\w-]*[A-Za-z0-9]{16})[\w-]+",
    r"()\b(?:(?:hf|npm)_[A-Za-z0-9]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35})",
    r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----).+",
    r"((?:^|\] )(?:E? +(?:[-+] +)?(?!/))?)(?![0-9a-f]+$)[A-Za-z0-9+/]{64,76}={0,2}$",  # a line of such a key
    r"(://[^\s/:@]*:)(?!\d+/)[^\s/]+(?:/[^\s/@]+)*(?=@(?!sha\d+:))",
    r"(://)[\w.~%-]{20,}(?=@)",
    r"(hooks\.slack\.com/services/)\S+",
    r"(?i)([?&](?:sig|signature|x-amz-signature|x-amz-credential|key|auth)=)[^\s&\"']+",
    r"(?i)(authorization[\"']?[:=] *[\"']?(?:basic |bearer |token )?|\bbearer (?=\S{12}))[^\s\"']+",
    rf"(?i)({_LABEL}(?:_\w+)?=(?!=)|(?<!-)--[\w-]*{_LABEL} +(?!-)|{_LABEL}[\"'] *: *)"
    rf"(?!None\b)(?:{_VALUE})",
    # After a colon, prose is as likely as a value: "unexpected token: ')'".
    rf"(?i)(passw(?:or)?d *[:=] +|{_LABEL} *[:=] *(?={_UNLIKE_PROSE}))(?:{_VALUE})",
    rf"((?:_(?:PASS|PWD|PAT|JWT|AUTH|auth)|\b(?:NGC|SSH|DEPLOY|SIGNING|LICENSE)_KEY)=)(?:{_VALUE})",
    r"(?i)(<password>|\bcookie: *|x-jfrog-art-api: *|\"auth\": *\")[^\s<\"]+",
    r"(\bpassword +|wandb login +|--key[ =])(?=\w*\d)\w{16,}",
    r"((?:curl .*?(?:-u *|--user +)[^\s:]+:)|(?:login .*?|sshpass )-p +)\S+",
)


def mask(text: str) -> str:
    """The text with `***` in place of whatever looks like a credential."""
    for secret in _SECRETS:
        text = compiled(secret).sub(rf"\1{_MASK}", text)
    return text


def credentials_in(text: str) -> list[str]:
    """The parts of the text that `mask` would hide."""
    return [
        text[found.end(1) : found.end()] for secret in _SECRETS for found in compiled(secret).finditer(text)
    ]
