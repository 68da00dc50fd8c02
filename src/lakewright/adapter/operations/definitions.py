"""Validate CreateTable and UpdateTable requests, and build the stored definition."""

from typing import Any

from lakewright.adapter.errors import invalid, invalid_parameter, not_found
from lakewright.adapter.schema import Index, Key, Table
from lakewright.adapter.validation import Request

_GLOBAL_INDEXES, _LOCAL_INDEXES, _INCLUDED_ATTRIBUTES, _TAGS = 20, 5, 100, 50
_ON_DEMAND = "PAY_PER_REQUEST"


class Tag(Request):
    key: str
    value: str


class _KeyElement(Request):
    attribute_name: str
    key_type: str


class _Projection(Request):
    projection_type: str | None = None
    non_key_attributes: tuple[str, ...] = ()


class _Provisioned(Request):
    provisioned_throughput: dict[str, int] | None = None

    @property
    def capacity(self) -> tuple[int, int] | None:
        given = self.provisioned_throughput
        return (given["ReadCapacityUnits"], given["WriteCapacityUnits"]) if given else None


class _WithKeys(_Provisioned):
    key_schema: list[_KeyElement]

    def keys(self, kinds: dict[str, str]) -> tuple[Key, Key | None]:
        names = [element.attribute_name for element in self.key_schema]
        if not set(names) <= kinds.keys():
            raise invalid_parameter(
                "Some index key attributes are not defined in AttributeDefinitions. "
                f"Keys: [{', '.join(names)}], AttributeDefinitions: [{', '.join(kinds)}]"
            )
        if len(set(names)) < len(names):
            raise invalid("Both the Hash Key and the Range Key element in the KeySchema have the same name")
        for element, (ordinal, role) in zip(
            self.key_schema, (("first", "HASH"), ("second", "RANGE")), strict=False
        ):
            if element.key_type != role:
                raise invalid(f"Invalid KeySchema: The {ordinal} KeySchemaElement is not a {role} key type")
        partition, *sort = (Key(name=name, kind=kinds[name]) for name in names)
        return partition, sort[0] if sort else None


class _NewIndex(_WithKeys):
    index_name: str
    projection: _Projection

    def index(self, kinds: dict[str, str], local: bool = False, filling: bool = False) -> Index:
        partition, sort = self.keys(kinds)
        projection, included = self.projection.projection_type, self.projection.non_key_attributes
        if projection is None:
            raise invalid_parameter("Unknown ProjectionType: null")
        if included and projection != "INCLUDE":
            raise invalid_parameter(f"ProjectionType is {projection}, but NonKeyAttributes is specified")
        if projection == "INCLUDE" and not included:
            raise invalid_parameter("ProjectionType is INCLUDE, but NonKeyAttributes is not specified")
        return Index(
            name=self.index_name,
            partition=partition,
            sort=sort,
            capacity=self.capacity,
            local=local,
            projection=projection,
            included=included,
            filling=filling,
        )


class _TableRequest(_Provisioned):
    table_name: str
    attribute_definitions: tuple[dict[str, str], ...] = ()
    billing_mode: str | None = None
    deletion_protection_enabled: bool | None = None
    stream_specification: dict[str, Any] | None = None

    def check(self) -> None:
        if self.stream_specification and self.stream_specification["StreamEnabled"]:
            raise invalid(
                "DynamoDB Streams is not served. Set a stream up in dynamodb_adapter_config_manager"
            )
        if self.billing_mode == _ON_DEMAND and self.capacity:
            raise invalid_parameter(
                "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is "
                f"{_ON_DEMAND}"
            )

    def kinds(self) -> dict[str, str]:
        return {each["AttributeName"]: each["AttributeType"] for each in self.attribute_definitions}

    def check_definitions(self) -> None:
        if len(self.kinds()) < len(self.attribute_definitions):
            raise invalid("Cannot have two attributes with the same name")


class CreateTable(_TableRequest, _WithKeys):
    global_secondary_indexes: list[_NewIndex] | None = None
    local_secondary_indexes: list[_NewIndex] | None = None
    tags: tuple[Tag, ...] = ()

    def table(self) -> Table:
        self.check()
        if self.billing_mode != _ON_DEMAND and not self.capacity:
            raise invalid_parameter(
                "ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is "
                "PROVISIONED"
            )
        if len(self.key_schema) > len(self.attribute_definitions):
            raise invalid("Invalid KeySchema: Some index key attribute have no definition")
        kinds = self.kinds()
        partition, sort = self.keys(kinds)
        self.check_definitions()
        table = Table(
            name=self.table_name,
            partition=partition,
            sort=sort,
            capacity=self.capacity,
            protected=bool(self.deletion_protection_enabled),
            indexes=self._indexes(kinds, has_sort_key=sort is not None),
        )
        _check_indexes(table)
        if table.key_kinds != kinds:
            raise invalid_parameter(
                "Some AttributeDefinitions are not used. "
                f"AttributeDefinitions: [{', '.join(kinds)}], keys used: [{', '.join(table.key_kinds)}]"
                if table.indexes
                else "Number of attributes in KeySchema does not exactly match number of attributes defined "
                "in AttributeDefinitions"
            )
        return with_tags(table, self.tags)

    def _indexes(self, kinds: dict[str, str], has_sort_key: bool) -> tuple[Index, ...]:
        for scope, listed in (
            ("Local", self.local_secondary_indexes),
            ("Global", self.global_secondary_indexes),
        ):
            if listed == []:
                raise invalid_parameter(f"List of {scope}SecondaryIndexes is empty")
        if self.local_secondary_indexes and not has_sort_key:
            raise invalid_parameter(
                "Table KeySchema does not have a range key, which is required when specifying a "
                "LocalSecondaryIndex"
            )
        return (
            *(each.index(kinds, local=True) for each in self.local_secondary_indexes or ()),
            *(each.index(kinds) for each in self.global_secondary_indexes or ()),
        )


class _NamedIndex(_Provisioned):
    index_name: str


class _IndexUpdate(Request):
    create: _NewIndex | None = None
    update: _NamedIndex | None = None
    delete: _NamedIndex | None = None


class UpdateTable(_TableRequest):
    global_secondary_index_updates: tuple[_IndexUpdate, ...] = ()

    def check(self) -> None:
        super().check()
        self.check_definitions()
        if not (self.capacity or self.billing_mode or self._changes_more_than_billing):
            raise invalid(
                "At least one of ProvisionedThroughput, BillingMode, GlobalSecondaryIndexUpdates or "
                "DeletionProtectionEnabled is required"
            )

    def applied_to(self, table: Table) -> Table:
        self._check_throughput(table)
        kinds = self.kinds()
        if any(table.key_kinds.get(name, kind) != kind for name, kind in kinds.items()):
            raise invalid_parameter("The type of a key attribute cannot be changed")
        indexes = list(table.indexes)
        for update in self.global_secondary_index_updates:
            for named in filter(None, (update.update, update.delete)):
                index = _global_index(indexes, named.index_name)
                indexes.remove(index)
                if named is update.update:
                    indexes.append(index.model_copy(update={"capacity": named.capacity}))
            if update.create:
                indexes.append(update.create.index(kinds, filling=True))
        protected = self.deletion_protection_enabled
        changed = table.changed(
            indexes=indexes,
            capacity=None if self.billing_mode == _ON_DEMAND else self.capacity or table.capacity,
            protected=table.protected if protected is None else protected,
        )
        _check_indexes(changed)
        return changed

    @property
    def _changes_more_than_billing(self) -> bool:
        return bool(self.global_secondary_index_updates) or self.deletion_protection_enabled is not None

    def _check_throughput(self, table: Table) -> None:
        if self.billing_mode == "PROVISIONED" and not (self.capacity or table.capacity):
            raise invalid_parameter("ProvisionedThroughput must be specified when BillingMode is PROVISIONED")
        if self.capacity and self.capacity == table.capacity and not self._changes_more_than_billing:
            current = (
                f"Current {kind}CapacityUnits provisioned for the table: {units}. "
                f"Requested {kind}CapacityUnits: {units}. "
                for kind, units in zip(("Read", "Write"), self.capacity, strict=True)
            )
            raise invalid(
                "The provisioned throughput for the table will not change. The requested value equals the "
                f"current value. {''.join(current)}Refer to the Amazon DynamoDB Developer Guide for current "
                "limits and how to request higher limits."
            )


def with_tags(table: Table, tags: tuple[Tag, ...]) -> Table:
    """Add tags to a definition, replacing those with the same key."""
    merged = table.tags | {tag.key: tag.value for tag in tags}
    if len(merged) > _TAGS:
        raise invalid_parameter(f"A table may have at most {_TAGS} tags")
    return table.changed(tags=merged)


def _global_index(indexes: list[Index], name: str) -> Index:
    for index in indexes:
        if index.name == name and not index.local:
            return index
    raise not_found(f"Index: {name}")


def _check_indexes(table: Table) -> None:
    local = [index for index in table.indexes if index.local]
    for index in local:
        if index.sort is None:
            raise invalid_parameter(f"Index KeySchema does not have a range key for index: {index.name}")
        if index.partition != table.partition:
            raise invalid_parameter(
                "Index KeySchema does not have the same leading hash key as table KeySchema for index: "
                f"{index.name}. index hash key: {index.partition.name}, "
                f"table hash key: {table.partition.name}"
            )
    if len(local) > _LOCAL_INDEXES:
        raise invalid_parameter(
            f"Number of LocalSecondaryIndexes exceeds per-table limit of {_LOCAL_INDEXES}"
        )
    if len(table.indexes) - len(local) > _GLOBAL_INDEXES:
        raise invalid_parameter(
            f"GlobalSecondaryIndex count exceeds the per-table limit of {_GLOBAL_INDEXES}"
        )
    names = [index.name for index in table.indexes]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise invalid_parameter(f"Duplicate index name: {repeated}")
    if sum(len(index.included) for index in table.indexes) > _INCLUDED_ATTRIBUTES:
        raise invalid_parameter(f"A table's indexes project at most {_INCLUDED_ATTRIBUTES} named attributes")
