#!/bin/sh
# Builds the service into target/app, with an archive of the classes that a start loads.
set -eu
cd "$(dirname "$0")"

mvn -q -B package -Dmaven.test.skip
java -Djarmode=tools -jar target/orders.jar extract --force --destination target/app
java @jvm.options -XX:SharedArchiveFile= -XX:ArchiveClassesAtExit=target/app/classes.jsa \
  "-Xlog:cds*=error" -Dspring.context.exit=onRefresh orders.Application
