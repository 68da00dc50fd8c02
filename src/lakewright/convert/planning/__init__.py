"""From surveys to a blueprint: which table, name and type each column of each sheet gets."""
