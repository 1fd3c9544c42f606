# From the repository's root: docker build -f docker/Dockerfile -t smrt-diag .
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/smrt-diag && /opt/smrt-diag/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
COPY --from=build /opt/smrt-diag /opt/smrt-diag
ENV PATH=/opt/smrt-diag/bin:$PATH
RUN useradd --uid 10001 --no-create-home diag && install -d -o diag /project
USER 10001
WORKDIR /project
ENTRYPOINT ["smrt-diag"]
CMD ["--help"]
