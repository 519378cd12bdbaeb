FROM apache/airflow:@AIRFLOW_VERSION@

USER root
COPY packages.txt /tmp/
RUN apt-get update && xargs apt-get install -y --no-install-recommends git < /tmp/packages.txt \
    && rm -rf /var/lib/apt/lists/*

USER airflow
COPY requirements.txt /tmp/
RUN pip install --no-cache-dir "apache-airflow==@AIRFLOW_VERSION@" -r /tmp/requirements.txt

COPY --chown=airflow:root . /opt/airflow/
ENV PYTHONPATH=/opt/airflow
