FROM python:3.12-slim

WORKDIR /source
COPY pyproject.toml README.md ./
COPY client client
COPY workers workers
COPY service service
COPY examples examples
RUN pip install --no-cache-dir ".[s3]" \
    && useradd --create-home --uid 10001 ruppert \
    && install --directory --owner ruppert --mode 700 /data

USER ruppert
WORKDIR /data
ENTRYPOINT ["ruppert"]
