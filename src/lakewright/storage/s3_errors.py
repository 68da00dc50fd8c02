"""S3's failures, told apart and put in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError

from lakewright.errors import StorageError

MISSING = ("NoSuchKey", "404")
CONDITION_FAILED = ("PreconditionFailed",)
CONFLICT = ("ConditionalRequestConflict",)
"""Another write to the key was under way. It says nothing on which one will stand."""

_SIGN_IN = "Sign in to AWS, or choose a profile with AWS_PROFILE."
_GRANT = "Check that this user or role may list, read, write and delete under the lake's prefix."
_FIXES = {
    "403": _GRANT,
    "AccessDenied": _GRANT,
    "EndpointConnectionError": "Check the network, and AWS_ENDPOINT_URL if it is set.",
    "ExpiredToken": _SIGN_IN,
    "InvalidAccessKeyId": _SIGN_IN,
    "NoCredentialsError": _SIGN_IN,
    "NoSuchBucket": "Check the bucket's name, or create it.",
    "ProfileNotFound": _SIGN_IN,
    "SignatureDoesNotMatch": _SIGN_IN,
}


def code_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def failure(action: str, place: str, code: str, message: str) -> StorageError:
    return StorageError(f"Cannot {action}: {message.rstrip('.')} ({code})", place, _FIXES.get(code))


@contextmanager
def explained(action: str, place: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        message = error.response.get("Error", {}).get("Message") or "S3 refused"
        raise failure(action, place, code_of(error), message) from error
    except BotoCoreError as error:
        raise failure(action, place, type(error).__name__, str(error)) from error
