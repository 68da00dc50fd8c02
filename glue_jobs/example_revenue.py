"""An example of your own PySpark on a curated table: the demo's revenue by month and city."""

import sys

from awsglue.utils import getResolvedOptions
from pyspark.sql import DataFrame, SparkSession, functions


def read_curated(spark: SparkSession, lake: str, table: str) -> DataFrame:
    # Spark would guess a partition's type from its folders' names, and turn postcode=01234 into 1234.
    spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", "false")
    # A column has one type in all parts, but older parts lack the columns that came later.
    return spark.read.option("mergeSchema", "true").parquet(f"{lake.rstrip('/')}/curated/{table}")


def monthly_revenue(orders: DataFrame) -> DataFrame:
    month = functions.trunc("order_date", "month").alias("month")
    totals = functions.count("*").alias("orders"), functions.sum("amount").alias("revenue")
    return orders.groupBy(month, "city", "postcode").agg(*totals)


def main(argv: list[str]) -> None:
    arguments = getResolvedOptions(argv, ["lakewright_lake", "lakewright_output"])
    spark = SparkSession.builder.getOrCreate()
    revenue = monthly_revenue(read_curated(spark, arguments["lakewright_lake"], "orders"))
    # The output is replaced whole, so it must lie outside the folders that Lakewright keeps.
    revenue.coalesce(1).write.parquet(arguments["lakewright_output"], mode="overwrite", compression="gzip")


if __name__ == "__main__":
    main(sys.argv)
