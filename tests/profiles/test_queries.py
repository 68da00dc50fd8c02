from random import Random

import pytest

from lakewright.profiles.api import limits, queries
from lakewright.profiles.api.errors import NotFoundError, RequestError
from lakewright.profiles.items import RESERVED
from tests.profiles.sites import original_items, overloaded
from tests.skill_workbooks import profile, records, skill

FIRST, SKILL = "00089-00", "SKILL_00504"
BARE = "{ items { Name } nextToken }"


@pytest.fixture(params=["with the index", "without it"])
def fill(request, any_site):
    if request.param == "without it":
        any_site.create_as_the_original()

    def put(profiles, skills):
        any_site.put(original_items(profiles, skills).values())
        return any_site

    return put


def listed(site, selection=BARE, **arguments):
    return [each for page in site.pages("listProfiles", selection, **arguments) for each in page["items"]]


def test_paging_gives_every_profile_once_with_all_its_skills(fill):
    profiles, skills = records(12, 5)
    site = fill(profiles, skills)
    site.change("deleteSkill", ProfileID=FIRST, ID=skills.pop(0)["skill_id"])
    for limit in (1, 5, 12, 3200):
        found = listed(site, None, limit=limit)
        keys = [(item["ProfileID"], item["ID"]) for each in found for item in (each, *each["skills"])]
        assert sorted(keys) == sorted(original_items(profiles, skills))


def test_listing_reads_no_skills_and_a_page_costs_few_requests(fill):
    def count(operation, request, send):
        reply = send(**request)
        read.append(reply.get("ScannedCount", 0))
        return reply

    site, read = fill(*records(6, 30)), []
    site.line.meddler = count
    assert len(site.ask("listProfiles", BARE, limit=4)["items"]) == 4
    assert sum(read) <= 5
    assert len(read) <= 6


def test_a_filter_that_finds_nothing_ends_its_page_after_a_bounded_search(fill, monkeypatch):
    monkeypatch.setattr(queries, "_FILTERED_READ", 1)
    monkeypatch.setattr(queries, "_HOPS", 5)
    site = fill(*records(12, 0))
    pages = list(site.pages("listProfiles", BARE, filter={"Name": {"eq": "Role 95"}}))
    assert sorted(len(page["items"]) for page in pages) == [0, 0, 1]


def test_a_profile_past_one_megabyte_comes_whole_and_a_page_ends_between_profiles(fill):
    profiles = records(3)[0]
    site = fill(profiles, [skill(each, n, description="x" * 300_000) for each in profiles for n in range(5)])
    assert len(site.ask("getProfile", ProfileID=FIRST)["skills"]) == 5
    pages = [[len(each["skills"]) for each in page["items"]] for page in site.pages("listProfiles")]
    assert pages == [[5, 5], [5]]


def test_changes_between_pages_neither_repeat_nor_lose_a_profile(site):
    site.load(*records(6, 1))
    seen = []
    for number, page in enumerate(site.pages("listProfiles", limit=2)):
        seen += [each["ProfileID"] for each in page["items"]]
        site.change("deleteProfile" if number else "updateProfile", ProfileID=seen[-1], Name="Zookeeper")
    assert sorted(seen) == [each["profile_id"] for each in records(6)[0]]


def test_skills_are_told_from_profiles_by_their_keys_not_by_their_spelling(fill):
    plain, other = profile(1, profile_id="m"), profile(2, profile_id="a-1")
    site = fill([plain, other], [skill(plain, 0, skill_id=name) for name in ("a-1", "z")])
    assert [each["ID"] for each in site.ask("getProfile", ProfileID="m")["skills"]] == ["a-1", "z"]
    assert sorted(each["ProfileID"] for each in listed(site)) == ["a-1", "m"]
    assert [each["ProfileID"] for each in site.ask("getSkill", ID="a-1")["profiles"]] == ["m"]


def test_every_filter_operator_agrees_with_dynamodb(site):
    families = ["A", "AB", "B", "b", "é", "\uffee", "😀", "", "A OR :x"]
    site.put(
        [
            {"ProfileID": f"p{n}", "ID": f"p{n}", "Name": "n", "Family": each}
            for n, each in enumerate(families)
        ]
    )
    site.put([{"ProfileID": "bare", "ID": "bare", "Name": "n"}])
    signs = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
    expressions = {name: f"#f {sign} :a" for name, sign in signs.items()} | {
        "beginsWith": "begins_with(#f, :a)",
        "contains": "contains(#f, :a)",
        "notContains": "NOT contains(#f, :a)",
        "between": "#f BETWEEN :a AND :b",
    }
    for name, expression in expressions.items():
        for text in ("A", "B", "A OR :x"):
            operand = [text, "é"] if name == "between" else text
            values = {":a": {"S": text}} | ({":b": {"S": "é"}} if name == "between" else {})
            oracle = site.table.request(
                "scan",
                FilterExpression=expression,
                ExpressionAttributeNames={"#f": "Family"},
                ExpressionAttributeValues=values,
            )
            found = listed(site, filter={"Family": {name: operand}})
            assert {each["ID"] for each in found} == {each["ID"]["S"] for each in oracle["Items"]}, name
    assert [each["ID"] for each in listed(site, filter={"Family": {"eq": None}, "Name": None})] == ["bare"]


def test_all_conditions_of_a_filter_must_hold(fill):
    site = fill(*records(9, 0))
    wanted = {"Family": {"eq": "CF"}, "ProfileID": {"gt": "00090-00", "ne": "00096-00"}}
    assert [each["ProfileID"] for each in listed(site, filter=wanted, limit=1)] == ["00093-00"]
    assert len(listed(site, filter={"ProfileID": {"eq": FIRST}})) == 1
    assert listed(site, filter={"ProfileID": {"eq": FIRST}, "Name": {"eq": "another"}}) == []


@pytest.mark.parametrize("count", [100, 230])
def test_a_skills_profiles_are_paged_by_100_each_with_its_own_levels_and_description(any_site, count):
    profiles = records(count)[0]
    any_site.put(
        original_items(profiles, [skill(each, 504, junior=n) for n, each in enumerate(profiles)]).values()
    )
    any_site.line.meddler = overloaded(Random(2))
    pages = list(any_site.pages("getSkill", ID=SKILL))
    assert [len(page["profiles"]) for page in pages] == {100: [100], 230: [100, 100, 30]}[count]
    found = sorted(
        (each["Levels"]["Junior"], each["Description"]) for page in pages for each in page["profiles"]
    )
    assert found == [(n, each["description"]) for n, each in enumerate(profiles)]


def test_a_skills_page_ends_early_when_it_is_full_and_may_be_empty_after_a_deletion(site, monkeypatch):
    site.load(*records(2, 1))
    monkeypatch.setattr("lakewright.profiles.api.views.PAGE_BYTES", 1)
    first, second = site.pages("getSkill", ID=SKILL)
    site.change("deleteProfile", ProfileID=second["profiles"][0]["ProfileID"])
    last = site.ask("getSkill", ID=SKILL, nextToken=first["nextToken"])
    assert (last["SkillName"], last["profiles"], last["nextToken"]) == ("Craft 504", [], None)


def test_what_is_not_selected_is_not_read(site):
    site.load(*records())
    site.ask("listProfiles")
    site.line.counts()
    site.ask("getProfile", "{ Name }", ProfileID=FIRST)
    site.ask("getSkill", "{ SkillName }", ID=SKILL)
    assert site.line.counts() == {"get_item": 1, "query": 1}


def test_a_page_is_never_longer_than_the_limit(site):
    site.put(original_items(*records(limits.PROFILES_LISTED + 1, 0)).values())
    assert [len(page["items"]) for page in site.pages("listProfiles", BARE, limit=3200)] == [250, 1]


def test_what_does_not_exist_is_not_found(site):
    site.load(*records())
    site.change("deleteSkill", ProfileID=FIRST, ID=SKILL)
    site.change("createSkill", ProfileID=FIRST, ID="OWN", Name="Own")
    creation, deletion = (key for key in sorted(site.items(marks=True)) if key[0] in RESERVED)
    for text in ("nobody", "", "x" * 3000, *creation, *deletion):
        for selection in (None, "{ Name }"):
            with pytest.raises(NotFoundError):
                site.ask("getProfile", selection, ProfileID=text)
        with pytest.raises(NotFoundError):
            site.ask("getSkill", ID=text)
    with pytest.raises(NotFoundError):
        site.ask("getSkill", ID=FIRST)


def test_a_token_that_was_changed_or_is_another_querys_is_refused(site):
    site.load(*records())
    token = site.ask("listProfiles", limit=1)["nextToken"]
    changed = [token[:place] + "é" + token[place + 1 :] for place in range(len(token))]
    for forged in ("junk", "e30=.00", token[:-1], token + "0", "A" + token[1:], *changed):
        with pytest.raises(RequestError, match="nextToken was not issued"):
            site.ask("listProfiles", nextToken=forged)
    with pytest.raises(RequestError, match="nextToken was not issued"):
        site.ask("getSkill", ID=SKILL, nextToken=token)


def test_a_token_is_good_only_with_its_own_filter_however_that_is_ordered(site):
    site.put(original_items(*records(3, 1)).values())
    own = {"Name": {"ne": "x", "gt": ""}, "Family": {"ne": "x"}}
    token = site.ask("listProfiles", limit=1, filter=own)["nextToken"]
    for other in (None, {"Name": own["Name"]}, own | {"Family": {"ne": "y"}}):
        with pytest.raises(RequestError, match="nextToken was not issued"):
            site.ask("listProfiles", filter=other, nextToken=token)
    reordered = {"Family": {"ne": "x"}, "Cluster": None, "Name": {"gt": "", "ne": "x"}}
    assert len(site.ask("listProfiles", filter=reordered, nextToken=token)["items"]) == 2


@pytest.mark.parametrize(
    "arguments",
    [{"limit": 0}, {"limit": -1}, {"nextToken": "\ud800"}]
    + [
        {"filter": {"Name": {"between": ends}}}
        for ends in ([], ["a"], ["b", "a"], ["a", None], ["a", "b", "c"])
    ],
)
def test_senseless_arguments_are_refused_before_any_request(site, arguments):
    with pytest.raises(RequestError):
        site.ask("listProfiles", **arguments)
    assert site.line.requests == []
