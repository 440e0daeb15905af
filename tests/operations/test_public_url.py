import pytest
from django.core.exceptions import ImproperlyConfigured

from vinoteca.web.public_url import parse


@pytest.mark.parametrize(
    ("text", "origin", "path"),
    [
        ("", "", ""),
        (" HTTPS://Host:443/ ", "https://host", ""),
        ("https://host:443/Team/ml-1.0/", "https://host", "/Team/ml-1.0"),
        ("http://[::1]:8080/apis", "http://[::1]:8080", "/apis"),
        ("http://host:80/ml/v2", "http://host", "/ml/v2"),
    ],
)
def test_the_origin_is_normalized_and_the_path_keeps_its_case(text, origin, path):
    assert parse(text) == (origin, path)


@pytest.mark.parametrize(
    "end", ["/ml?a=1", "/ml#a", "/a b", "/a%20b", "//ml", "/..", "/a/./b", "/é"]
)
def test_a_path_that_a_browser_or_proxy_would_rewrite_is_refused(end):
    with pytest.raises(ImproperlyConfigured, match="must look like"):
        parse(f"https://host{end}")


@pytest.mark.parametrize("path", ["/admin/", "/v1", "/api/models"])
def test_a_path_that_could_be_taken_for_a_route_is_refused(path):
    with pytest.raises(ImproperlyConfigured, match="own routes"):
        parse(f"https://host{path}")
