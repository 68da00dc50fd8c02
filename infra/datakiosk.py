"""The Data Kiosk collector: queues of Amazon's notifications and of the schedules' firings, and a sweep."""

from typing import Annotated

from aws_cdk import CfnOutput, Duration, Size, Tags
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_scheduler as scheduler
from aws_cdk import aws_sqs as sqs
from constructs import Construct
from pydantic import Field

from infra.alarms import Alarms
from infra.deployment import Deployment
from infra.functions import function
from infra.roles import managed_policy, role
from infra.section import Section
from infra.suppressions import accept
from infra.tables import records_table
from lakewright.collectors.datakiosk import deployment as names
from lakewright.collectors.datakiosk.handlers import WINDOW_MISSED
from lakewright.collectors.datakiosk.results import KEY_NAMES
from lakewright.glue.metrics import NAMESPACE

_SELLING_PARTNER_API = "437568002678"
"""The AWS account from which Amazon sends notifications, in all three regions."""
_SECONDS = 900
_SWEEP = Duration.minutes(15)
_SCRATCH = Size.gibibytes(5)  # the largest document, packed and unpacked, or the largest result


class DataKioskSettings(Section):
    attempts: Annotated[int, Field(ge=2, le=100)] = 8
    """How often a message is tried, a quarter of an hour apart, before it is a dead letter."""


class DataKiosk(Construct):
    def __init__(
        self, scope: Construct, deployment: Deployment, settings: DataKioskSettings, alarms: Alarms
    ) -> None:
        super().__init__(scope, "DataKiosk")
        self._deployment = deployment
        self._missed = f"{deployment.name}-{WINDOW_MISSED}"
        named = names.Deployment(deployment.name)
        records_table(self, named.table, *KEY_NAMES)
        dead_letters = self._queue("DeadLetters", named.dead_letter_queue)
        give_up = sqs.DeadLetterQueue(queue=dead_letters, max_receive_count=settings.attempts)

        notifications = self._queue("Notifications", named.notification_queue, give_up)
        notifications.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.AccountPrincipal(_SELLING_PARTNER_API)],
                actions=["sqs:GetQueueAttributes", "sqs:SendMessage"],
                resources=[notifications.queue_arn],
            )
        )
        receiver, sweep = self._consumer("notification", notifications), self._function("sweep")
        events.Rule(
            self, "Sweep", schedule=events.Schedule.rate(_SWEEP), targets=[targets.LambdaFunction(sweep)]
        )
        for downloader in (receiver, sweep):
            resource = downloader.node.default_child
            assert isinstance(resource, lambda_.CfnFunction)
            resource.ephemeral_storage = lambda_.CfnFunction.EphemeralStorageProperty(
                size=_SCRATCH.to_mebibytes()
            )

        # Firings have a queue of their own, as any application of Amazon's can reach the other.
        firings = self._queue("Firings", named.firing_queue, give_up)
        self._consumer("firing", firings)
        scheduler.CfnScheduleGroup(self, "Schedules", name=named.schedule_group)
        scheduler_role = role(self, deployment, "scheduler", ["datakiosk-scheduler"]).role_arn
        Tags.of(firings).add("scheduler-role", scheduler_role)
        Tags.of(firings).add("lake", deployment.lake)

        waiting = dead_letters.metric_approximate_number_of_messages_visible()
        alarms.on_any(
            "DataKioskDeadLetters", waiting, f"Mend the cause, and redrive {named.dead_letter_queue}."
        )
        status = "See: lakewright collect datakiosk status"
        missed = cloudwatch.Metric(namespace=NAMESPACE, metric_name=self._missed, statistic="Sum")
        alarms.on_any("DataKioskMissed", missed, f"A window was not collected. {status}")
        alarms.on_any("DataKioskStuck", sweep.metric_errors(), f"A query cannot be sent or fetched. {status}")
        # Scheduler gets no dead-letter queue, as SQS can redrive only what came from another queue.
        dropped = cloudwatch.Metric(
            namespace="AWS/Scheduler",
            metric_name="InvocationDroppedCount",
            dimensions_map={"ScheduleGroup": named.schedule_group},
            statistic="Sum",
        )
        alarms.on_any("DataKioskDropped", dropped, "A schedule could not fire. A backfill fills any gap.")
        operator = managed_policy(self, deployment, "datakiosk-operator", scheduler_role=scheduler_role)
        accept(operator, "IAM5[Resource::*]", "IAM has no resource type for scheduler:ListSchedules.")
        CfnOutput(scope, "DataKioskOperatorPolicy", value=operator.managed_policy_arn)

    def _queue(self, id_: str, name: str, give_up: sqs.DeadLetterQueue | None = None) -> sqs.Queue:
        return sqs.Queue(
            self,
            id_,
            queue_name=name,
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
            retention_period=Duration.days(14),
            visibility_timeout=Duration.seconds(_SECONDS + 60),
            dead_letter_queue=give_up,
        )

    def _consumer(self, kind: str, queue: sqs.Queue) -> lambda_.Function:
        """Make the function for a queue. Few run at a time, as Amazon allows about a call a minute."""
        consumer = self._function(kind)
        consumer.add_event_source_mapping(
            "Messages", event_source_arn=queue.queue_arn, batch_size=1, max_concurrency=2
        )
        return consumer

    def _function(self, kind: str) -> lambda_.Function:
        """Make a handler's function, and count the missed windows in its log."""
        made = function(
            self,
            self._deployment,
            f"datakiosk-{kind}",
            f"lakewright.collectors.datakiosk.handlers.on_{kind}",
            environment={
                "LAKEWRIGHT_LAKE": self._deployment.lake,
                "LAKEWRIGHT_DEPLOYMENT": self._deployment.name,
            },
            seconds=_SECONDS,
            megabytes=1024,
        )
        logs.MetricFilter(
            self,
            f"{kind}-missed",
            log_group=made.log_group,
            filter_pattern=logs.FilterPattern.all_terms(WINDOW_MISSED),
            metric_namespace=NAMESPACE,
            metric_name=self._missed,
        )
        return made
