import shutil

import pytest
from fastapi import FastAPI
from mcp import MCPError

from smrt_diag.server.guard import is_loopback
from smrt_diag.server.plane import dev_plane
from smrt_diag.server.policy import AccessDeniedError, Policy, Principal
from tests.support.databases import Database
from tests.support.servers import call, http_client, in_event_loop, request, running_app

USERS = {
    "admin": Principal(id="admin", roles=["admin"]),
    "guest": Principal(id="guest"),
    "tenant": Principal(id="tenant", tenant_id="north"),
    "support": Principal(id="support", tenant_id="north", allow_cross_tenant=True),
    "blank": Principal(id="blank", tenant_id=""),
    "not a principal": False,
}
TENANTS = """
UPDATE _smrt_jobs SET tenant_id = 'south';
UPDATE _smrt_jobs SET tenant_id = 'north' WHERE id IN (SELECT id FROM _smrt_jobs LIMIT 3);
"""


async def authenticate(request):
    name = request.headers.get("x-user")
    return name and USERS[name]


def permits(principal, tool):
    if tool.name == "dispatch-health":
        raise RuntimeError("a detail of the policy")
    return tool.name != "doctor" or "admin" in principal.roles


def only_for_guests(arguments, principal):
    if principal.id != "guest":
        raise AccessDeniedError("ask a guest", 402)
    return {"limit": 1}


def items_list():
    """Named like a reader, but not declared one."""


POLICY = Policy(
    authenticate,
    allowed=["doctor", "*-health", "migration-status", "recent-changes", "registry-*", "items-*"],
    public=["migration-*", "items-list", "runtime-*", ""],
    permits=permits,
    assertions={
        "schedule-health": only_for_guests,
        "registry-drift": lambda arguments, principal: {"tenantId": "north"},
        "recent-changes": lambda arguments, principal: {"tenantId": principal.tenant_id},
        "registry-live": lambda arguments, principal: 1 / 0,
    },
)
SIGNED_IN = ["items-list", "job-health", "migration-status", "recent-changes"]
SIGNED_IN += ["registry-drift", "registry-live", "schedule-health"]


def plane_for(project, policy):
    app = FastAPI()
    app.mount("/dev", dev_plane(enabled=True, project=project, policy=policy, tools=[items_list]))
    return running_app(app)


@pytest.fixture(scope="module")
def plane(demo, tmp_path_factory):
    project = shutil.copytree(demo, tmp_path_factory.mktemp("tenants") / "app")
    Database("sqlite", str(project / "shop.db")).run(TENANTS)
    with plane_for(project, POLICY) as url:
        yield f"{url}/dev"


def post(plane, user, tool, **arguments):
    return request("POST", f"{plane}/{tool}", {"x-user": user}, json=arguments)


@pytest.mark.parametrize(
    ("user", "visible"),
    [
        (None, ["migration-status"]),
        ("guest", SIGNED_IN),
        ("admin", ["doctor", *SIGNED_IN]),
        ("tenant", ["job-health", "recent-changes", "schedule-health"]),
        ("not a principal", []),
        ("one whose login raises", []),
    ],
)
@in_event_loop
async def test_a_hidden_tool_looks_like_one_that_does_not_exist(plane, user, visible):
    headers = {"x-user": user} if user else {}
    assert [t["name"] for t in request("GET", f"{plane}/", headers).json()["tools"]] == visible
    hidden = {"absent", "runtime-registry", "dispatch-health", "doctor", *SIGNED_IN} - set(visible)
    async with http_client(f"{plane}/mcp", headers) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == visible
        for name in hidden:
            response = request("POST", f"{plane}/{name}", headers, content="{")
            assert (response.status_code, response.json()) == (404, {"error": "no such tool"})
            with pytest.raises(MCPError) as refused:
                await client.call_tool(name, {})
            assert (refused.value.code, refused.value.message) == (-32602, "no such tool")


def test_a_tenant_sees_only_its_own_rows_and_counts(plane):
    response = post(plane, "tenant", "job-health", tenantId="south")
    data = response.json()["data"]
    assert (data["summary"]["total"], len(data["jobs"])) == (3, 3)
    assert (data["summary"]["deadWorkers"], data["workers"]) == (None, [])
    assert "south" not in response.text
    assert post(plane, "support", "job-health").json()["data"]["summary"]["total"] > 3
    assert post(plane, "blank", "job-health").status_code == 403


@in_event_loop
async def test_assertions_pin_or_deny(plane):
    assert post(plane, "admin", "schedule-health").json()["error"]["message"] == "ask a guest"
    assert post(plane, "admin", "schedule-health").status_code == 402
    async with http_client(f"{plane}/mcp", {"x-user": "guest"}) as client:
        assert (await call(client, "schedule-health", limit="overridden"))["ok"]
        # A pin that the tool cannot apply, a pin of nothing, and an assertion that raises.
        for name in ("registry-drift", "recent-changes", "registry-live"):
            assert post(plane, "guest", name).status_code == 403
            with pytest.raises(MCPError, match="access to this tool is denied") as refused:
                await client.call_tool(name, {})
            assert refused.value.code == -32600
            assert refused.value.data == {"code": "mcp_tool_access_denied", "retryable": False}


@pytest.mark.parametrize(
    ("change", "scope"),
    [
        ({}, "public"),
        ({"cache_scope": "private"}, "private"),
        ({"public_catalog": False}, "private"),
        ({"permits": lambda principal, tool: True}, "private"),
        ({"allowed": ["runtime-object", "items-list"]}, "private"),
        ({"allowed": ["job-health"]}, "private"),
    ],
)
@in_event_loop
async def test_the_catalog_is_shared_only_if_every_condition_holds(demo, change, scope):
    shared = {"allowed": ["runtime-*"], "public": ["*"], "cache_scope": "public"}
    policy = Policy(authenticate, **shared | {"public_catalog": True, "cache_ttl_ms": 5} | change)
    with plane_for(demo, policy) as url:
        async with http_client(f"{url}/dev/mcp", {}) as client:
            listing = await client.list_tools()
    assert (listing.cache_scope, listing.ttl_ms) == (scope, 5)


def test_a_mistaken_policy_fails_at_once(demo):
    for mistake in ({"cache_ttl_ms": -1}, {"cache_scope": "shared"}, {"public": "job-*"}):
        with pytest.raises((TypeError, ValueError)):
            Policy(authenticate, allowed=["*"], **mistake)
    with pytest.raises(ValueError, match="job_health"):
        plane_for(demo, Policy(authenticate, allowed=["*"], assertions={"job_health": dict}))


def test_which_names_are_loopback():
    local = ["localhost", "127.0.0.1", "127.8.8.8", "::1"]
    others = ["", "0.0.0.0", "example.com", "localhost.example.com", "192.0.2.1", "2130706433"]
    assert list(filter(is_loopback, local + others)) == local
