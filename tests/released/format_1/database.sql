SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA building;
CREATE SCHEMA failed;
CREATE SCHEMA reported;
CREATE SCHEMA scene;
CREATE TABLE building.first (
    id integer
);
CREATE TABLE failed.first (
    id integer
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.asset (
    id integer NOT NULL,
    name character varying(1500) NOT NULL,
    uri character varying(1500) NOT NULL,
    "group" character varying(1500) NOT NULL,
    extra json NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.asset_active (
    name character varying(1500) NOT NULL,
    uri character varying(1500) NOT NULL
);
CREATE TABLE public.asset_alias (
    id integer NOT NULL,
    name character varying(1500) NOT NULL,
    "group" character varying(1500) NOT NULL
);
CREATE TABLE public.asset_alias_asset (
    alias_id integer NOT NULL,
    asset_id integer NOT NULL
);
CREATE TABLE public.asset_alias_asset_event (
    alias_id integer NOT NULL,
    event_id integer NOT NULL
);
CREATE SEQUENCE public.asset_alias_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.asset_alias_id_seq OWNED BY public.asset_alias.id;
CREATE TABLE public.asset_dag_run_queue (
    asset_id integer NOT NULL,
    target_dag_id character varying(250) NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE public.asset_event (
    id integer NOT NULL,
    asset_id integer NOT NULL,
    extra json NOT NULL,
    source_task_id character varying(250),
    source_dag_id character varying(250),
    source_run_id character varying(250),
    source_map_index integer DEFAULT '-1'::integer,
    "timestamp" timestamp with time zone NOT NULL,
    partition_key character varying(250)
);
CREATE SEQUENCE public.asset_event_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.asset_event_id_seq OWNED BY public.asset_event.id;
CREATE SEQUENCE public.asset_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.asset_id_seq OWNED BY public.asset.id;
CREATE TABLE public.asset_partition_dag_run (
    id integer NOT NULL,
    target_dag_id character varying(250) NOT NULL,
    created_dag_run_id integer,
    partition_key character varying(250) NOT NULL,
    partition_date timestamp with time zone,
    rollup_fingerprint json,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.asset_partition_dag_run_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.asset_partition_dag_run_id_seq OWNED BY public.asset_partition_dag_run.id;
CREATE TABLE public.asset_state_store (
    asset_id integer NOT NULL,
    key character varying(512) NOT NULL,
    value text NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    last_updated_by_kind character varying(16),
    last_updated_by_dag_id character varying(250),
    last_updated_by_run_id character varying(250),
    last_updated_by_task_id character varying(250),
    last_updated_by_map_index integer
);
CREATE TABLE public.asset_watcher (
    name character varying(1500) NOT NULL,
    asset_id integer NOT NULL,
    trigger_id integer NOT NULL
);
CREATE TABLE public.backfill (
    id integer NOT NULL,
    dag_id character varying(250) NOT NULL,
    from_date timestamp with time zone NOT NULL,
    to_date timestamp with time zone NOT NULL,
    dag_run_conf json NOT NULL,
    is_paused boolean,
    reprocess_behavior character varying(250) NOT NULL,
    max_active_runs integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    completed_at timestamp with time zone,
    updated_at timestamp with time zone NOT NULL,
    triggering_user_name character varying(512)
);
CREATE TABLE public.backfill_dag_run (
    id integer NOT NULL,
    backfill_id integer NOT NULL,
    dag_run_id integer,
    exception_reason character varying(250),
    logical_date timestamp with time zone,
    partition_key character varying(250),
    sort_ordinal integer NOT NULL
);
CREATE SEQUENCE public.backfill_dag_run_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.backfill_dag_run_id_seq OWNED BY public.backfill_dag_run.id;
CREATE SEQUENCE public.backfill_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.backfill_id_seq OWNED BY public.backfill.id;
CREATE TABLE public.callback (
    id uuid NOT NULL,
    type character varying(20) NOT NULL,
    fetch_method character varying(20) NOT NULL,
    data jsonb NOT NULL,
    bundle_name character varying(250),
    state character varying(10),
    output text,
    priority_weight integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    trigger_id integer
);
CREATE TABLE public.connection (
    id integer NOT NULL,
    conn_id character varying(250) NOT NULL,
    conn_type character varying(500) NOT NULL,
    description text,
    host character varying(500),
    schema character varying(500),
    login text,
    port integer,
    team_name character varying(50),
    password text,
    extra text,
    is_encrypted boolean NOT NULL,
    is_extra_encrypted boolean NOT NULL
);
CREATE SEQUENCE public.connection_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.connection_id_seq OWNED BY public.connection.id;
CREATE TABLE public.connection_test_request (
    id uuid NOT NULL,
    token character varying(64) NOT NULL,
    connection_id character varying(250) NOT NULL,
    state character varying(20) NOT NULL,
    result_message character varying(2000),
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    executor character varying(256),
    queue character varying(256),
    conn_type character varying(500) NOT NULL,
    host character varying(500),
    login text,
    schema character varying(500),
    port integer,
    commit_on_success boolean DEFAULT false NOT NULL,
    is_encrypted boolean DEFAULT false NOT NULL,
    is_extra_encrypted boolean DEFAULT false NOT NULL,
    active_connection_id character varying(250),
    team_name character varying(50),
    password text,
    extra text
);
CREATE TABLE public.dag (
    dag_id character varying(250) NOT NULL,
    is_paused boolean NOT NULL,
    is_stale boolean NOT NULL,
    exceeds_max_non_backfill boolean DEFAULT false NOT NULL,
    last_parsed_time timestamp with time zone,
    last_parse_duration double precision,
    last_expired timestamp with time zone,
    fileloc character varying(2000),
    relative_fileloc character varying(2000),
    bundle_name character varying(250) NOT NULL,
    bundle_version character varying(200),
    owners character varying(2000),
    dag_display_name character varying(2000),
    description text,
    timetable_type character varying(255) NOT NULL,
    timetable_summary text,
    timetable_description character varying(1000),
    timetable_partitioned boolean DEFAULT false NOT NULL,
    timetable_periodic boolean DEFAULT false NOT NULL,
    partition_mapper_info json NOT NULL,
    asset_expression json,
    deadline json,
    max_active_tasks integer NOT NULL,
    max_active_runs integer,
    max_consecutive_failed_dag_runs integer NOT NULL,
    has_task_concurrency_limits boolean NOT NULL,
    has_import_errors boolean DEFAULT false,
    fail_fast boolean DEFAULT false NOT NULL,
    allowed_run_types json,
    next_dagrun timestamp with time zone,
    next_dagrun_data_interval_start timestamp with time zone,
    next_dagrun_data_interval_end timestamp with time zone,
    next_dagrun_partition_key character varying(255),
    next_dagrun_partition_date timestamp with time zone,
    next_dagrun_create_after timestamp with time zone
);
CREATE TABLE public.dag_bundle (
    name character varying(250) NOT NULL,
    active boolean,
    version character varying(200),
    last_refreshed timestamp with time zone,
    signed_url_template text,
    template_params json
);
CREATE TABLE public.dag_bundle_team (
    dag_bundle_name character varying(250) NOT NULL,
    team_name character varying(50) NOT NULL
);
CREATE TABLE public.dag_code (
    id uuid NOT NULL,
    dag_id character varying(250) NOT NULL,
    fileloc character varying(2000) NOT NULL,
    created_at timestamp with time zone NOT NULL,
    last_updated timestamp with time zone NOT NULL,
    source_code text NOT NULL,
    source_code_hash character varying(32) NOT NULL,
    dag_version_id uuid NOT NULL
);
CREATE TABLE public.dag_favorite (
    user_id character varying(250) NOT NULL,
    dag_id character varying(250) NOT NULL
);
CREATE TABLE public.dag_owner_attributes (
    dag_id character varying(250) NOT NULL,
    owner character varying(500) NOT NULL,
    link character varying(500) NOT NULL
);
CREATE TABLE public.dag_priority_parsing_request (
    id character varying(32) NOT NULL,
    bundle_name character varying(250) NOT NULL,
    relative_fileloc character varying(2000) NOT NULL
);
CREATE TABLE public.dag_run (
    id integer NOT NULL,
    dag_id character varying(250) NOT NULL,
    queued_at timestamp with time zone,
    logical_date timestamp with time zone,
    start_date timestamp with time zone,
    end_date timestamp with time zone,
    state character varying(50),
    run_id character varying(250) NOT NULL,
    creating_job_id integer,
    run_type character varying(50) NOT NULL,
    triggered_by character varying(50),
    triggering_user_name character varying(512),
    conf jsonb,
    data_interval_start timestamp with time zone,
    data_interval_end timestamp with time zone,
    run_after timestamp with time zone NOT NULL,
    last_scheduling_decision timestamp with time zone,
    log_template_id integer,
    created_at timestamp with time zone,
    updated_at timestamp with time zone,
    clear_number integer DEFAULT 0 NOT NULL,
    backfill_id integer,
    bundle_version character varying(250),
    scheduled_by_job_id integer,
    context_carrier jsonb,
    span_status character varying(250) DEFAULT 'not_started'::character varying NOT NULL,
    created_dag_version_id uuid,
    partition_key character varying(250),
    partition_date timestamp with time zone
);
CREATE SEQUENCE public.dag_run_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.dag_run_id_seq OWNED BY public.dag_run.id;
CREATE TABLE public.dag_run_note (
    user_id character varying(128),
    dag_run_id integer NOT NULL,
    content character varying(1000),
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.dag_schedule_asset_alias_reference (
    alias_id integer NOT NULL,
    dag_id character varying(250) NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.dag_schedule_asset_name_reference (
    name character varying(1500) NOT NULL,
    dag_id character varying(250) NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE public.dag_schedule_asset_reference (
    asset_id integer NOT NULL,
    dag_id character varying(250) NOT NULL,
    allow_producer_teams json,
    allow_global_producers boolean DEFAULT true NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.dag_schedule_asset_uri_reference (
    uri character varying(1500) NOT NULL,
    dag_id character varying(250) NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE public.dag_tag (
    name character varying(100) NOT NULL,
    dag_id character varying(250) NOT NULL
);
CREATE TABLE public.dag_version (
    id uuid NOT NULL,
    version_number integer NOT NULL,
    dag_id character varying(250) NOT NULL,
    bundle_name character varying(250),
    bundle_version character varying(250),
    version_data json,
    created_at timestamp with time zone NOT NULL,
    last_updated timestamp with time zone NOT NULL
);
CREATE TABLE public.dag_warning (
    dag_id character varying(250) NOT NULL,
    warning_type character varying(50) NOT NULL,
    message text NOT NULL,
    "timestamp" timestamp with time zone NOT NULL
);
CREATE TABLE public.dagrun_asset_event (
    dag_run_id integer NOT NULL,
    event_id integer NOT NULL
);
CREATE TABLE public.deadline (
    id uuid NOT NULL,
    created_at timestamp with time zone NOT NULL,
    last_updated_at timestamp with time zone NOT NULL,
    dagrun_id integer,
    deadline_time timestamp with time zone NOT NULL,
    missed boolean NOT NULL,
    callback_id uuid NOT NULL,
    deadline_alert_id uuid
);
CREATE TABLE public.deadline_alert (
    id uuid NOT NULL,
    created_at timestamp with time zone NOT NULL,
    serialized_dag_id uuid NOT NULL,
    name character varying(250),
    description text,
    reference json NOT NULL,
    "interval" json NOT NULL,
    callback_def json NOT NULL
);
CREATE TABLE public.hitl_detail (
    ti_id uuid NOT NULL,
    options json NOT NULL,
    subject text NOT NULL,
    body text,
    defaults json,
    multiple boolean,
    params json NOT NULL,
    assignees json,
    created_at timestamp with time zone NOT NULL,
    responded_at timestamp with time zone,
    responded_by json,
    chosen_options json,
    params_input json NOT NULL
);
CREATE TABLE public.hitl_detail_history (
    ti_history_id uuid NOT NULL,
    options json NOT NULL,
    subject text NOT NULL,
    body text,
    defaults json,
    multiple boolean,
    params json NOT NULL,
    assignees json,
    created_at timestamp with time zone NOT NULL,
    responded_at timestamp with time zone,
    responded_by json,
    chosen_options json,
    params_input json NOT NULL
);
CREATE TABLE public.import_error (
    id integer NOT NULL,
    "timestamp" timestamp with time zone,
    filename character varying(1024),
    bundle_name character varying(250),
    stacktrace text
);
CREATE SEQUENCE public.import_error_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.import_error_id_seq OWNED BY public.import_error.id;
CREATE TABLE public.job (
    id integer NOT NULL,
    dag_id character varying(250),
    state character varying(20),
    job_type character varying(30),
    start_date timestamp with time zone,
    end_date timestamp with time zone,
    latest_heartbeat timestamp with time zone,
    executor_class character varying(500),
    hostname character varying(500),
    unixname character varying(1000)
);
CREATE SEQUENCE public.job_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.job_id_seq OWNED BY public.job.id;
CREATE TABLE public.log (
    id integer NOT NULL,
    dttm timestamp with time zone,
    dag_id character varying(250),
    task_id character varying(250),
    map_index integer,
    event character varying(60) NOT NULL,
    logical_date timestamp with time zone,
    run_id character varying(250),
    owner character varying(500),
    owner_display_name character varying(500),
    extra text,
    try_number integer
);
CREATE SEQUENCE public.log_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.log_id_seq OWNED BY public.log.id;
CREATE TABLE public.log_template (
    id integer NOT NULL,
    filename text NOT NULL,
    elasticsearch_id text NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.log_template_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.log_template_id_seq OWNED BY public.log_template.id;
CREATE TABLE public.partitioned_asset_key_log (
    id integer NOT NULL,
    asset_id integer NOT NULL,
    asset_event_id integer NOT NULL,
    asset_partition_dag_run_id integer NOT NULL,
    source_partition_key character varying(250) NOT NULL,
    target_dag_id character varying(250) NOT NULL,
    target_partition_key character varying(250) NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.partitioned_asset_key_log_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.partitioned_asset_key_log_id_seq OWNED BY public.partitioned_asset_key_log.id;
CREATE TABLE public.rendered_task_instance_fields (
    dag_id character varying(250) NOT NULL,
    task_id character varying(250) NOT NULL,
    run_id character varying(250) NOT NULL,
    map_index integer DEFAULT '-1'::integer NOT NULL,
    rendered_fields json NOT NULL,
    k8s_pod_yaml json
);
CREATE TABLE public.revoked_token (
    jti character varying(32) NOT NULL,
    exp timestamp with time zone NOT NULL
);
CREATE TABLE public.serialized_dag (
    id uuid NOT NULL,
    dag_id character varying(250) NOT NULL,
    data jsonb,
    data_compressed bytea,
    created_at timestamp with time zone NOT NULL,
    last_updated timestamp with time zone NOT NULL,
    dag_hash character varying(32) NOT NULL,
    dag_version_id uuid NOT NULL
);
CREATE TABLE public.slot_pool (
    id integer NOT NULL,
    pool character varying(256),
    slots integer NOT NULL,
    description text,
    include_deferred boolean NOT NULL,
    team_name character varying(50)
);
CREATE SEQUENCE public.slot_pool_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.slot_pool_id_seq OWNED BY public.slot_pool.id;
CREATE TABLE public.task_inlet_asset_reference (
    asset_id integer NOT NULL,
    dag_id character varying(250) NOT NULL,
    task_id character varying(250) NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.task_instance (
    id uuid NOT NULL,
    task_id character varying(250) NOT NULL,
    dag_id character varying(250) NOT NULL,
    run_id character varying(250) NOT NULL,
    map_index integer DEFAULT '-1'::integer NOT NULL,
    start_date timestamp with time zone,
    end_date timestamp with time zone,
    duration double precision,
    state character varying(20),
    try_number integer NOT NULL,
    max_tries integer DEFAULT '-1'::integer NOT NULL,
    hostname character varying(1000),
    unixname character varying(1000),
    pool character varying(256) NOT NULL,
    pool_slots integer NOT NULL,
    queue character varying(256),
    priority_weight integer,
    operator character varying(1000),
    custom_operator_name character varying(1000),
    queued_dttm timestamp with time zone,
    scheduled_dttm timestamp with time zone,
    queued_by_job_id integer,
    last_heartbeat_at timestamp with time zone,
    pid integer,
    executor character varying(1000),
    executor_config bytea,
    updated_at timestamp with time zone,
    rendered_map_index character varying(250),
    context_carrier jsonb,
    span_status character varying(250) DEFAULT 'not_started'::character varying NOT NULL,
    external_executor_id text,
    trigger_id integer,
    trigger_timeout timestamp with time zone,
    next_method character varying(1000),
    next_kwargs jsonb,
    task_display_name character varying(2000),
    dag_version_id uuid,
    retry_delay_override double precision,
    retry_reason character varying(500)
);
CREATE TABLE public.task_instance_history (
    task_instance_id uuid NOT NULL,
    task_id character varying(250) NOT NULL,
    dag_id character varying(250) NOT NULL,
    run_id character varying(250) NOT NULL,
    map_index integer DEFAULT '-1'::integer NOT NULL,
    try_number integer NOT NULL,
    start_date timestamp with time zone,
    end_date timestamp with time zone,
    duration double precision,
    state character varying(20),
    max_tries integer DEFAULT '-1'::integer,
    hostname character varying(1000),
    unixname character varying(1000),
    pool character varying(256) NOT NULL,
    pool_slots integer NOT NULL,
    queue character varying(256),
    priority_weight integer,
    operator character varying(1000),
    custom_operator_name character varying(1000),
    queued_dttm timestamp with time zone,
    scheduled_dttm timestamp with time zone,
    queued_by_job_id integer,
    pid integer,
    executor character varying(1000),
    executor_config bytea,
    updated_at timestamp with time zone,
    rendered_map_index character varying(250),
    context_carrier jsonb,
    span_status character varying(250) DEFAULT 'not_started'::character varying NOT NULL,
    external_executor_id text,
    trigger_id integer,
    trigger_timeout timestamp without time zone,
    next_method character varying(1000),
    next_kwargs jsonb,
    task_display_name character varying(2000),
    dag_version_id uuid,
    retry_delay_override double precision,
    retry_reason character varying(500)
);
CREATE TABLE public.task_instance_note (
    ti_id uuid NOT NULL,
    user_id character varying(128),
    content character varying(1000),
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.task_map (
    dag_id character varying(250) NOT NULL,
    task_id character varying(250) NOT NULL,
    run_id character varying(250) NOT NULL,
    map_index integer NOT NULL,
    length integer NOT NULL,
    keys jsonb,
    CONSTRAINT ck_task_map_task_map_length_not_negative CHECK ((length >= 0))
);
CREATE TABLE public.task_outlet_asset_reference (
    asset_id integer NOT NULL,
    dag_id character varying(250) NOT NULL,
    task_id character varying(250) NOT NULL,
    allow_consumer_teams json,
    allow_global_consumers boolean DEFAULT true NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.task_reschedule (
    id integer NOT NULL,
    ti_id uuid NOT NULL,
    start_date timestamp with time zone NOT NULL,
    end_date timestamp with time zone NOT NULL,
    duration integer NOT NULL,
    reschedule_date timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.task_reschedule_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.task_reschedule_id_seq OWNED BY public.task_reschedule.id;
CREATE TABLE public.task_state_store (
    id integer NOT NULL,
    dag_run_id integer NOT NULL,
    task_id character varying(250) NOT NULL,
    map_index integer DEFAULT '-1'::integer NOT NULL,
    key character varying(512) NOT NULL,
    dag_id character varying(250) NOT NULL,
    run_id character varying(250) NOT NULL,
    value text NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone
);
CREATE SEQUENCE public.task_state_store_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.task_state_store_id_seq OWNED BY public.task_state_store.id;
CREATE TABLE public.team (
    name character varying(50) NOT NULL
);
CREATE TABLE public.trigger (
    id integer NOT NULL,
    classpath character varying(1000) NOT NULL,
    kwargs text NOT NULL,
    created_date timestamp with time zone NOT NULL,
    triggerer_id integer,
    queue character varying(256),
    team_name character varying(50)
);
CREATE SEQUENCE public.trigger_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.trigger_id_seq OWNED BY public.trigger.id;
CREATE TABLE public.variable (
    id integer NOT NULL,
    key character varying(250) NOT NULL,
    val text NOT NULL,
    description text,
    is_encrypted boolean NOT NULL,
    team_name character varying(50)
);
CREATE SEQUENCE public.variable_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.variable_id_seq OWNED BY public.variable.id;
CREATE TABLE public.xcom (
    dag_run_id integer NOT NULL,
    task_id character varying(250) NOT NULL,
    map_index integer DEFAULT '-1'::integer NOT NULL,
    key character varying(512) NOT NULL,
    dag_result boolean,
    dag_id character varying(250) NOT NULL,
    run_id character varying(250) NOT NULL,
    value jsonb,
    "timestamp" timestamp with time zone NOT NULL
);
CREATE TABLE reported.first (
    id integer
);
CREATE TABLE reported.last (
    id integer
);
CREATE TABLE reported.middle (
    id integer,
    waited text,
    lucky bigint
);
CREATE TABLE scene.broken (
    scene text
);
CREATE TABLE scene.journal (
    "position" integer NOT NULL,
    scene text,
    what text
);
CREATE SEQUENCE scene.journal_position_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE scene.journal_position_seq OWNED BY scene.journal."position";
ALTER TABLE ONLY public.asset ALTER COLUMN id SET DEFAULT nextval('public.asset_id_seq'::regclass);
ALTER TABLE ONLY public.asset_alias ALTER COLUMN id SET DEFAULT nextval('public.asset_alias_id_seq'::regclass);
ALTER TABLE ONLY public.asset_event ALTER COLUMN id SET DEFAULT nextval('public.asset_event_id_seq'::regclass);
ALTER TABLE ONLY public.asset_partition_dag_run ALTER COLUMN id SET DEFAULT nextval('public.asset_partition_dag_run_id_seq'::regclass);
ALTER TABLE ONLY public.backfill ALTER COLUMN id SET DEFAULT nextval('public.backfill_id_seq'::regclass);
ALTER TABLE ONLY public.backfill_dag_run ALTER COLUMN id SET DEFAULT nextval('public.backfill_dag_run_id_seq'::regclass);
ALTER TABLE ONLY public.connection ALTER COLUMN id SET DEFAULT nextval('public.connection_id_seq'::regclass);
ALTER TABLE ONLY public.dag_run ALTER COLUMN id SET DEFAULT nextval('public.dag_run_id_seq'::regclass);
ALTER TABLE ONLY public.import_error ALTER COLUMN id SET DEFAULT nextval('public.import_error_id_seq'::regclass);
ALTER TABLE ONLY public.job ALTER COLUMN id SET DEFAULT nextval('public.job_id_seq'::regclass);
ALTER TABLE ONLY public.log ALTER COLUMN id SET DEFAULT nextval('public.log_id_seq'::regclass);
ALTER TABLE ONLY public.log_template ALTER COLUMN id SET DEFAULT nextval('public.log_template_id_seq'::regclass);
ALTER TABLE ONLY public.partitioned_asset_key_log ALTER COLUMN id SET DEFAULT nextval('public.partitioned_asset_key_log_id_seq'::regclass);
ALTER TABLE ONLY public.slot_pool ALTER COLUMN id SET DEFAULT nextval('public.slot_pool_id_seq'::regclass);
ALTER TABLE ONLY public.task_reschedule ALTER COLUMN id SET DEFAULT nextval('public.task_reschedule_id_seq'::regclass);
ALTER TABLE ONLY public.task_state_store ALTER COLUMN id SET DEFAULT nextval('public.task_state_store_id_seq'::regclass);
ALTER TABLE ONLY public.trigger ALTER COLUMN id SET DEFAULT nextval('public.trigger_id_seq'::regclass);
ALTER TABLE ONLY public.variable ALTER COLUMN id SET DEFAULT nextval('public.variable_id_seq'::regclass);
ALTER TABLE ONLY scene.journal ALTER COLUMN "position" SET DEFAULT nextval('scene.journal_position_seq'::regclass);
INSERT INTO building.first VALUES (1);
INSERT INTO failed.first VALUES (1);
INSERT INTO public.alembic_version VALUES ('d2f4e1b3c5a7');
INSERT INTO public.asset VALUES (1, 'dagwright.arrivals.days', 'dagwright.arrivals.days', 'dagwright', '{}', '2027-01-01 10:20:17.152847+00', '2027-01-01 10:20:17.152857+00');
INSERT INTO public.asset VALUES (2, 'dagwright.arrivals.hours', 'dagwright.arrivals.hours', 'dagwright', '{}', '2027-01-01 10:20:17.152858+00', '2027-01-01 10:20:17.152858+00');
INSERT INTO public.asset VALUES (3, 'x-dbt://shop/first', 'x-dbt://shop/first', 'asset', '{}', '2027-01-01 10:20:17.152859+00', '2027-01-01 10:20:17.152859+00');
INSERT INTO public.asset VALUES (4, 'x-dbt://shop/middle', 'x-dbt://shop/middle', 'asset', '{}', '2027-01-01 10:20:17.15286+00', '2027-01-01 10:20:17.152861+00');
INSERT INTO public.asset VALUES (5, 'x-dbt://shop/last', 'x-dbt://shop/last', 'asset', '{}', '2027-01-01 10:20:17.152862+00', '2027-01-01 10:20:17.152862+00');
INSERT INTO public.asset VALUES (6, 'dagwright_offload', 'dagwright_offload', 'dagwright', '{}', '2027-01-01 10:20:17.152863+00', '2027-01-01 10:20:17.152864+00');
INSERT INTO public.asset VALUES (7, 'x-job://ended/in_triggerer', 'x-job://ended/in_triggerer', 'asset', '{}', '2027-01-01 10:20:17.152864+00', '2027-01-01 10:20:17.152865+00');
INSERT INTO public.asset VALUES (8, 'x-job://ended/on_worker', 'x-job://ended/on_worker', 'asset', '{}', '2027-01-01 10:20:17.152865+00', '2027-01-01 10:20:17.152866+00');
INSERT INTO public.asset VALUES (9, 'x-job://queued/in_triggerer', 'x-job://queued/in_triggerer', 'asset', '{}', '2027-01-01 10:20:17.152866+00', '2027-01-01 10:20:17.152867+00');
INSERT INTO public.asset VALUES (10, 'x-job://queued/on_worker', 'x-job://queued/on_worker', 'asset', '{}', '2027-01-01 10:20:17.152867+00', '2027-01-01 10:20:17.152868+00');
INSERT INTO public.asset VALUES (11, 'x-job://answered/in_triggerer', 'x-job://answered/in_triggerer', 'asset', '{}', '2027-01-01 10:20:17.152869+00', '2027-01-01 10:20:17.152869+00');
INSERT INTO public.asset VALUES (12, 'x-job://answered/on_worker', 'x-job://answered/on_worker', 'asset', '{}', '2027-01-01 10:20:17.15287+00', '2027-01-01 10:20:17.152871+00');
INSERT INTO public.asset VALUES (13, 'x-job://stored/in_triggerer', 'x-job://stored/in_triggerer', 'asset', '{}', '2027-01-01 10:20:17.152871+00', '2027-01-01 10:20:17.152872+00');
INSERT INTO public.asset VALUES (14, 'x-job://stored/on_worker', 'x-job://stored/on_worker', 'asset', '{}', '2027-01-01 10:20:17.152873+00', '2027-01-01 10:20:17.152873+00');
INSERT INTO public.asset VALUES (15, 'x-job://resuming/in_triggerer', 'x-job://resuming/in_triggerer', 'asset', '{}', '2027-01-01 10:20:17.152874+00', '2027-01-01 10:20:17.152874+00');
INSERT INTO public.asset VALUES (16, 'x-job://resuming/on_worker', 'x-job://resuming/on_worker', 'asset', '{}', '2027-01-01 10:20:17.152875+00', '2027-01-01 10:20:17.152875+00');
INSERT INTO public.asset_active VALUES ('dagwright.arrivals.days', 'dagwright.arrivals.days');
INSERT INTO public.asset_active VALUES ('dagwright.arrivals.hours', 'dagwright.arrivals.hours');
INSERT INTO public.asset_active VALUES ('x-dbt://shop/first', 'x-dbt://shop/first');
INSERT INTO public.asset_active VALUES ('x-dbt://shop/middle', 'x-dbt://shop/middle');
INSERT INTO public.asset_active VALUES ('x-dbt://shop/last', 'x-dbt://shop/last');
INSERT INTO public.asset_active VALUES ('dagwright_offload', 'dagwright_offload');
INSERT INTO public.asset_active VALUES ('x-job://ended/in_triggerer', 'x-job://ended/in_triggerer');
INSERT INTO public.asset_active VALUES ('x-job://ended/on_worker', 'x-job://ended/on_worker');
INSERT INTO public.asset_active VALUES ('x-job://queued/in_triggerer', 'x-job://queued/in_triggerer');
INSERT INTO public.asset_active VALUES ('x-job://queued/on_worker', 'x-job://queued/on_worker');
INSERT INTO public.asset_active VALUES ('x-job://answered/in_triggerer', 'x-job://answered/in_triggerer');
INSERT INTO public.asset_active VALUES ('x-job://answered/on_worker', 'x-job://answered/on_worker');
INSERT INTO public.asset_active VALUES ('x-job://stored/in_triggerer', 'x-job://stored/in_triggerer');
INSERT INTO public.asset_active VALUES ('x-job://stored/on_worker', 'x-job://stored/on_worker');
INSERT INTO public.asset_active VALUES ('x-job://resuming/in_triggerer', 'x-job://resuming/in_triggerer');
INSERT INTO public.asset_active VALUES ('x-job://resuming/on_worker', 'x-job://resuming/on_worker');
INSERT INTO public.asset_alias VALUES (1, 'dagwright.arrivals.days.kept', 'dagwright');
INSERT INTO public.asset_alias VALUES (2, 'dagwright.arrivals.hours.kept', 'dagwright');
INSERT INTO public.asset_alias_asset VALUES (1, 1);
INSERT INTO public.asset_alias_asset VALUES (2, 2);
INSERT INTO public.asset_alias_asset_event VALUES (1, 1);
INSERT INTO public.asset_alias_asset_event VALUES (2, 2);
INSERT INTO public.asset_event VALUES (1, 1, '{}', 'keep_state', 'days__arrivals', 'scheduled__2027-01-01T10:20:17.098000+00:00', -1, '2027-01-01 10:20:34.753185+00', NULL);
INSERT INTO public.asset_event VALUES (2, 2, '{}', 'keep_state', 'hours__arrivals', 'scheduled__2027-01-01T10:20:17.108047+00:00', -1, '2027-01-01 10:20:35.414402+00', NULL);
INSERT INTO public.asset_event VALUES (3, 3, '{}', 'w.first', 'building', 'r', -1, '2027-01-01 10:20:36.945396+00', NULL);
INSERT INTO public.asset_event VALUES (4, 3, '{}', 'w.first', 'failed', 'r', -1, '2027-01-01 10:20:37.395912+00', NULL);
INSERT INTO public.asset_event VALUES (5, 7, '{}', 'ended_in_triggerer', 'jobs', 'r', -1, '2027-01-01 10:20:46.701234+00', NULL);
INSERT INTO public.asset_event VALUES (6, 8, '{}', 'ended_on_worker', 'jobs', 'r', -1, '2027-01-01 10:20:47.700312+00', NULL);
INSERT INTO public.asset_event VALUES (7, 3, '{}', 'w.first', 'failed', 'r', -1, '2027-01-01 10:20:53.144388+00', NULL);
INSERT INTO public.asset_state_store VALUES (6, 'head', '{"format": 1, "epoch": "8a6085b2178c4c028bb5aada24bd69e4", "first": 0, "kept": []}', '2027-01-01 10:20:23.976473+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'claim/0', '"45659447bf5d4a75bebe91b97b72803d"', '2027-01-01 10:20:24.182854+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'taken/0', '1798798824.2133493', '2027-01-01 10:20:24.232008+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (2, 'cursor', '{"version": 1, "cron": "0 * * * *", "zone": "Europe/Berlin", "closed": "eNozNDc3MgZCAwMFYzMDAwAXoQLl", "skipped": "", "missed": "", "overdue": "", "grown": "", "on_probation": [], "again": {}, "repeats": 0, "launching": [], "watching": "8aedec5ceaeb", "watch_number": 1, "applied": 0, "failed_at": 0}', '2027-01-01 10:20:33.716012+00', 'task', 'hours__arrivals', 'scheduled__2027-01-01T10:20:17.108047+00:00', 'watch', -1);
INSERT INTO public.asset_state_store VALUES (2, 'report', '{"version": 1, "lines": ["Waiting for 2026-03-01T00:00+01:00 since 2026-03-01 00:00+01:00: nothing matches @HOME@/landing/hours/00.csv", "Waiting for 2026-03-01T02:00+01:00 since 2026-03-01 02:00+01:00: nothing matches @HOME@/landing/hours/02.csv", "Waiting for 2026-03-01T03:00+01:00 since 2026-03-01 03:00+01:00: nothing matches @HOME@/landing/hours/03.csv"], "reasons": {"2026-03-01T00:00+01:00": "nothing matches @HOME@/landing/hours/00.csv", "2026-03-01T02:00+01:00": "nothing matches @HOME@/landing/hours/02.csv", "2026-03-01T03:00+01:00": "nothing matches @HOME@/landing/hours/03.csv"}, "errors": [], "errors_since": null, "paused_since": null, "looked_at": 1798798833.7934835}', '2027-01-01 10:20:33.850006+00', 'task', 'hours__arrivals', 'scheduled__2027-01-01T10:20:17.108047+00:00', 'watch', -1);
INSERT INTO public.asset_state_store VALUES (1, 'files/41', '{"version": 1, "watch_number": 1, "fingerprints": {"1772319600": "5c2c4bc4cf5f", "1772406000": "5c2c4bc4cf5f", "1772578800": "5c2c4bc4cf5f"}}', '2027-01-01 10:20:42.921092+00', 'task', 'days__arrivals', 'scheduled__2027-01-01T10:20:17.098000+00:00', 'watch', -1);
INSERT INTO public.asset_state_store VALUES (1, 'cursor', '{"version": 1, "cron": "0 0 * * *", "zone": "Europe/Berlin", "closed": "eNozNDc3Mja0NDMwUDA2MQVSAB51A1c=", "skipped": "eNozNDc3MrE0MjEwULAwA5IAGzwDJw==", "missed": "", "overdue": "", "grown": "", "on_probation": [], "again": {}, "repeats": 1, "launching": [], "watching": "69391490f105", "watch_number": 1, "applied": 2, "failed_at": 0}', '2027-01-01 10:20:42.932072+00', 'task', 'days__arrivals', 'scheduled__2027-01-01T10:20:17.098000+00:00', 'watch', -1);
INSERT INTO public.asset_state_store VALUES (1, 'report', '{"version": 1, "lines": ["Waiting for 2026-03-05 since 2026-03-05 00:00+01:00: nothing matches @HOME@/landing/days/2026-03-05.csv"], "reasons": {"2026-03-05": "nothing matches @HOME@/landing/days/2026-03-05.csv"}, "errors": [], "errors_since": null, "paused_since": null, "looked_at": 1798798842.9516265}', '2027-01-01 10:20:42.966002+00', 'task', 'days__arrivals', 'scheduled__2027-01-01T10:20:17.098000+00:00', 'watch', -1);
INSERT INTO public.asset_state_store VALUES (6, 'body/e4036dda-239d-466f-9bfd-37b95e47d30d 30ae0713-88e6-4eb1-9926-7cf82125f3af 01a2d0c3-c365-7748-a29e-489a49416647.1', '"fernet:gAAAAABrN339M505-RpFPSBgU3S662rkyDYxoVEmXR8Cpz_ECsFvyVJ366ZCSTGk0U_Ra4j47qE5R5S7lNXRtlJwiSHENOp99aWmksypEAJiyaEVXYJuo6tnR3jrCTNqL_Wr_0CWYuKqXlwJIKHPtFu-g86EodI_MAOaAT7wZg0rIYAuiCBIuIK-PuwfSOy85nN7GTpY70NtCD5h7iFj9VqSY4QmvuMmEecjJdrEaZWNncus6pX8nBy80GB6p0DZU3sJJR4r1JdEANJyOPooWC10aTr9p-S5rdWb28UyfuJjYTx7FAxEx0Qe7VIfv2nlCwFuFyqkS54XJ0jQzA9Ry8jtFLfLyigcp3S8hLt-H8WlY01C8XLOGmYIWczhWcjNQF2ZGMsdwxaAS0gERc6uGwu8trxyJVQOu7T35wPRCp3ePxarRYImdMdhigJvca2BevI3GUpiXGXeZ5miZcGaHozd0SbZeYdnmCwIKbat4A_E_bDdKFLCKmwUZK6qkPPitbu4xoiPXti2mmfzG7gbiyx9Y3ohXk1XwOOXLYy61p5Xxex4e6VeVblbvD-StyCO9k_Io22yBGTPqxYtXAItKFmEzFZFIm2D907xOr_3x6_Mf06lRciYBFsBMUaNehsPtvBZuxFgjT7hb4-8vgBLj8AYaHD1LUVOyRB6nlXJLc4ennOhqIp8BnjuMTbAjMIh2_Y4tBoKLhrwlFCxn1AWHbPl60Ivznl_4dG-2SYefP9CygFbPF6pBM-G-HKsT-5FZsSyNMfdJpJjy4QYbud_2xGj0pgiE-Xkuhs99JkqoqbwJnk7BGkTGlK5N6b-x4fHol36Qt1ap4P3MzHPqtjawfBVwVxM5frEbTfUXlpkGd7bexD8NlcMTxJNHn6iGvdl5LA0XZEh17SDar95JdgXpS843z6pvxg531PVhsXFUw7hPu6E66-0Us1RE_B3TukYQ_Xhdpqf8xbk6rFk5fbYtxK_WBG_R3gXGEl09mndyyaKFZZyziDboSz9SJX8s-Fy4BFSDE2goQPMwlCNhoWEehZ0UegV9ElFdlxCIbd7a7EgDWNPREUpO1SLFZhLcx3-7IFqTAspBTK3Hy1bZz-W9IQLXhDVWELEmGoru2BtqhtaN79JyWDZBKBUywu_yXLK-0Zjc73CR9usVJbWk1cFtmEL1H_MfAoFDNqw4kBooaUPXSAlBx1eT8drfeEFkI22b1gNjgZoUB3jvaXrve5WT9e8dXAwvuG26B9n_q4JFub5boOZHknE8iY7ujTv5z00BTWEGI5jyvDTOFbsbiN5BGJnlTkzerzaf7c7b9rANYMheDImLZlNORQ3NH6QTPT9PnPxyctRsryYbOhrzTogt42TWXHRtnhHNcRFTAqSWTgNzI6uki9bF_EKxRzscdSHlvZc3XPzWDKf7mrGZNbHrU2-7vBUjxIBXVjsaKRRLxIiU5DvmlNj-PfRqFKTme8gWfFSBTqQOtdFEzlwb-Gw4m53OnhDfHiTTSlDiMRpgma6uhySmsKf3EmedDVtpWhsJ0vMPWyVFORSRUB0NTJix_1t3CY5zdyand7Lx6yOS2Zra1TTNtSgysIUraVW6Vn7dU8o6cbGppeCYBONwXogXGtEaWcjTLG9Z_XknD_zmH2J5_JqXtgD3RcdtA6leP_JD-TvlijWyXyIlrt_JYyxDLSzZyVgTSzdgrsAF6gtwrklSWibfOG1VI5KwtsYPpmvhENzMmhO7QAGuG3KibFcoKr6tmDMxPighsyONy5cAyJ4gA1EfrJA_5c1jQc_txQP3WZ0Q0in2J_2RcoZN1xMKQ3HS1H2EwZCraoIm26nrGrY7graTMYXg_U="', '2027-01-01 10:20:45.701501+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'body/7db51bd6-3afd-4332-9004-bf15051fe895 26caeb57-5675-4941-95a3-e91f78f811b3 01a2d0c3-c364-71f4-889e-cae421d4ba65.1', '"fernet:gAAAAABrN3392XFpOKJGZbR3fCzVcUDjLM1Qr4N5RQNm8j6RGMHScSizV8lwmRgPjIYvZTI4mLJ9aPClLQoUOFeOCajHHZXpJ8YO9q_KfmgDaW65DRWzRnQrFbCldUT2e0pU5mAk9F4KqC7mcNMRw9kCBpNv4J8YH8AygZKX3fDVMcpWrmpU4wjMFVWYaF89mih1UNk5oQkaSqp88zC329vgf9pVPUQ1cv8b3OQPxsZe_iEPGAhhkf6JO9CA2WM0SFOf2nJUw2lD4xQ_yRjdFcxhp1kBRDLJwb8MfzP328G8y3ik9rDPYLDitHbPyMx1mtR6LAzhLsrvw7tFJv9zQC8eu-LP5LFB1cKcg2Ci2-6Jbf_3_kn-x0Q_MkUhqdomwunL04BWeD05Ak4qmUfqAHgNujvemqSCrmcvzo54hgWD0srXZtJBvMOR6hFUOXLB9q2dTdOYYIF6Ji8xzk4QdMDuMz1pQqdpLUotcTm9wTf14Il1XedGktHzVO4OARUJaOOIZIh4PgoMsr9AJgllA5EwxOV7Dgs4DAAmrsKJh_vPs_lnws3gTc8f7DGnX7Q0ZPlob8TAHuGUijJMPhAasWyBM04WEBNJtk_h2-CscAO4AxHmoYmkNqhsyR_uy5kr0Zyk23MRBvW7J4FhiJ5mqCk6QlOjY_HdOwlqwMndEMNyJRTCvebw_WWqw0HIokqhI-yPzOjKCi7aAoRP6Vczdql4eEPkJi8gkrQcWzwSBmbq9BuUyRvp96suVMU-9e-DHDe40b3cymrEoA2CR78ZTmKbwrBJT0oplhqungd2_0qUB7NPNvhNNmEWsIMpbj9Obl2XZ-yQWtlY6LLu3lM5EvM5Qe1g-rd5e0ebYdzhSAJH3V4LgFySah8oPPjA1dgqE2q1V2mG55tPCjiP1f7yAh2W83VMqb1Hg95fOdVXomwFKHrZfMxn31iA5VCl7h0c5cTEP7yVlmTObD8Q-AEMpHqGnriO-08NyAT5zkUaucBhV29c4u5orsMtGbJuHFxQ_h3nHm3eXshyiR5fc3tm80SSopAWqUHlQOKis00fkQMJH-DoklsPRctv3Dz_iQR9FQm72DI_Fpo8WWXzZh_pWm60Aeyg-54hAWqR-wShLk-e0mjYJnGDtA4_XpEFX_lo3avN0THS9QBPafMeg8xJfvRSRyg7ks52VhdZ52Piua8ho7RGlxziGR-L-utSjuco0OFI3o_MBtizeCuL5TOGQWv2fPl972uh_QZxNhe7Z5aioU-tXfwlXWVpNUYIF00dwnnx3Wi8EwJeGxWOsRnziBS4vs3cHbPjMaW8gjmsoFdmc9MRoVQjSogXqXY8DsJkUpFfpFx3ZTPbNzKNKUqsXAhxjxzcrgipM2ViCsuDcDzx763SJMjE7rPlvliN_oHXfSDqNzwh7R51cswfrUkw1-UWQGU_yj7wAA74VAHo0S4xjJNrcMAxGtYwJa6Xq6hir-tUjlDMSrg8-yVF0DcNWoaGfhT65ogL49AqGvp_uCObV0WlFUEOaIfdCeRUXFZzhvA3XcNb1qV2G0CdyiIlx9JhYEJtS2mcWi6BICqniNhwxYtNXdeDduR4HQDujSwtP9bEAn_YBtoFryuwMG1fAR4uNfhwZKeylTPmM9CaD28BSEU-YWgVDuYl6xHvA8YAd7fhJtawwAC8ipou0CwslaOWNR38zZpEcHKGib2Xz92hWUYjAAr59NohyPVYM8bVk31_szrWpr5FH0RXgNUUkFvIgyt54Ho6RtZwvmVZpVtqnsy6vTqX1LOhZzBkFFTAVYGpmEDYrAJadAJyITydUE93CC62jfW21Funh3tCZ649GPc0tSWAS4k="', '2027-01-01 10:20:45.723099+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'body/0fdecfdd-4474-43bd-aecb-c7ebe2dfc688 e87b30e5-16b2-4520-aa8a-57e1bf404340 01a2d0c3-c36b-71f4-8a27-a995093e126d.1', '"fernet:gAAAAABrN34HKwERq2MFA6mxMK96aQ3hn4Q-M4oqTfoQmwdtcD46-I35gBoiAGViHR0x3jtGnDookzJnMV3KgVQcyi2B0vo19zht3g6pu2cYmqcCwFXtqRTDvMkQ7aA4TkFSJ9rvL643IghQO7bi3b-vSuhA44j9l5ODj1LvsCPD_kYkwya9qYtDOJ6EFBb62ECyNHxjgHHCw3xlGyXvzby9QzNBHE8BFBhZrAtvEyK5jhkaVQuNjb1D7NtVzKL_8ysEp8zaFR7AeYZkcOsABPxEtAGMS7nSq6b9jauCqALwTUgrnFg2I_b68l9_NP-wV_aUyN-v_AnO-JuB4YlPLeXMLetM3vjfiEvFbd4Zblp-HsRfvgFDQeHdWiWcCbWK1UwaGtaOZq2ufzkiIy_LS3BGyqNdLsQG2lZqnREIFozyjnwwT13BXaUw2m6g3SzU4ZvinD0sfyPiPOLwJO3hqO07h8xH7o9Qe7uEJeEytJJk2YkduVMQqtIIM0btvyHoABmsaZnV5d2di0s06J3o-f20bkou73osMQaYpgMMPHQsTK1o9B7qODVuZ1fOMu6c_jLQgwF-sKOKJave8xezNsvOrkuZpJ0WjdzeMMWW9GFuX-RITz8EbfcCYDRoGli2W7_7e9aYzBfJefzTgJFKiNcvQb-Jilm5XmUlHIJRIjO75sU9gdZtZul21oK-N-PQmNZydR5x6n5ow4Jipz41XJ6Ov3MQlIiZruT6xjhYUOwu3Hc6jdU6DlmsTNPfFGgm0SAy2tzakLrBGYjRnoP3CUdqmMEbwzRZZE8ZvyRsUOMHr4uR2eFfetvCDc7nJfYGc43BDBjNLok8bK_Hqph2zK6bWOTMTl1afUUxYVJwZH39Pem_4BnGvFkEwyzEIOKyRHqvdDeCrlSk8x8Y_aAWmYoSJZY5JSUzyGEhGLFRBhXEWyAZMD-b4KiGDaboktUdPigquQfRwMkS_kkVGlOa7l3Zh6vO8YsylBvPitgEdsayUtFYbNkHZbY0uz5uy1wGsKcySEN0xwDLgwefD5vIWknvdnZAYxvJ1mvxpGNtDjMh6ZVZDJHVGynxyG6O8Uamy1530iaORTrN7Qfkopa36S1kB5pqVJ40vrHl5-GIdNR5rpb3VmlULa7cPiEIkQU_Z2BEW8AKPeGSTYZXWktIfpPPXnH8KvWpoJf9xPdxDf48N2OobglJfHz3UsQzoFF9Xxdzbj9GOk57plK3-HhOAULMCRTkerm-saHvMSzK_bFa5UkRGnVq2NDVg_vDPJ9GgCV6K9PzB2ZOH9trlRJgYxJrAq8ARbizWKgxpXrC1B-24sOrG7xp_j32jcQJhHnYdDftuZpfmOhVseeXOuvUitADpmRMARdBTXwMb4CgKKa9BFJzDlPf23BD2Jwiqb2oLYMsPG2le3h_7FhwxNVG4GHn51QhsNknAUrBUUVTmUJYe8_ANfNDp_6Cjbg-urMgjU5oHeJFMihxrKD5LRFxVz-t6NTZjWtNGa4Zd5Q0DJW6WeJIAoU7Zpyp1UUF3LWO1cyWb5XAE0wGHmEp1YcoZr_UBPl7iMTvGcahx9uHEkw-D0r1CehIo0v8lqm46oETjcA5nQN-mEhVRnS89hpapR7dXO6G2_bIqkYSffzO2TS9vzcr0KeJL7BRiaOgsWpmc4OfwV9rR93m79q1rcvt87E9Si5mQsXrVFphx1zMXuE6nUh_liqrlfRPeR50Yi034XrcgvNVzxjlyA97MH39tvRtrH-KMZD-cOuskLyS8PbNfAc2eD0NcJXBvPuT3zHhr32liyGBDTDUeC6q6h4O0xC0i_QBmrlS6X3vjxhIaesID7M_9TPNuR8XpbMg8vh9ibxVGuT_MpS6Xg64hVG5iNcUfmcho1Dd5stWflZVcxAbOAbR1zxYJLVz5zL6ruXjGvdYk-o6G3r-lHzqKmD4kS7jgYFN9LNzMFxhFd8mJfwILHeRN2qr1d0k8O-M-DpoJEm7s3fLZ4TcndN-Q91L6jxqsActCWV3pUkBGWXkf8LxvoMDIrYJUhRfr0HtmsRhQXQWEQDnn3lhQqUXtetErWbGJdv3ZoHzvxghOJuvuQhZNDDwdQ5Rt1s="', '2027-01-01 10:20:55.49117+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'body/007f20f5-e34f-44ea-8786-e286469f2679 9da7b5db-b1b8-45c5-b7bf-18fd2e033ded 01a2d0c3-c36a-74a8-a4ba-a81fee3162ed.1', '"fernet:gAAAAABrN34HHbFSWCFErg11pYy-aRHrOzwsNngTxeC1S5-rhVm34BRsYqn8nqYW7uvFllRaM5jtUa-Kia0WvNvfD2J4fYg5iKNe9F9SRVORPl3tNbQ6TWhhvGS1GSQOd1clxtnYZtTU8HkhYns5fixicVOCA94UOhVqR8z3wt2WjfoxorPo_Qh9g7F3WlgO4QNeFTj5UbcvS2sCoLiCBEmV4gGq-C4y3RJ69Ur3b5Q1EhXhFJ8jimFUl1thKz53x6BNaZdGuCVdGJ-wgOd-bNWlqw26RCcQ_RwSYTOjRqbG6hGUALZD2MI5FQvqJ-1CHrJNdC9R1yssQR9UD36r_v3AtfaQANkK05M3i_Ar6PVLCyvpE-x0PeGaK8ypmN8z_ANUq3j7NjxNJV8Xvv4748bSGBzGavIX0dN6jrZwWfCxzqHhj5F2O0W2BslrcBkH7aWUxFiRxVNvwKQIqv5skrqDAPAU5HKyKOoOGhxizsMme1IUCxU9UxYYwXFf7zApV5RRFSqhZ0W2MfZdwTsdhtsWK5OGqKIANiB-wg2BXOVew12tN5BZbX3dkGbUgNNpUCJPZ1H9NuX3LlAf459kORFeWzfK8ljEAKfHQmjOPjMk77ye56IHnXL5bblTecpGcLYdMq3tfvbtzW7vhYeZY36HzDwuJTaRPtG2b5ZkUYCF9uIbD23ScmbXHtwyZAKgHEFVbPoZ1n0VDWiwJZDlKj5wnzxrsuidmqz5uhTj6xJRDa_m60P4pbu_7_mkRxShkacV6m6pHLoQGCGao7u290oBjwdCCl_GyUMQthPOYPnYrxnAWD984lZHMAHrfM63ysi7gb-rPlZWKU87b0S2a5g5br1-FRRKO3Gn_SNx-HhybgtbyZkPvWbZBptgShoakSwyRE3lAAniKIjcrd7RnnHw3Ex0ipKalioLdSbizZJGnc9q2sovv1TWfhYUQZW6TxH1_iv-ZbtXUS_JeQqDzaAZ81eWMVuC9Fzcjb2QdtlzQNDzIfY_nrNjbM92bZOEVUYEnYKkqWazo_ZF4KPomx6SDRB2MNuISccbKMwWZR_d70bHpviC9ZnKzY8g7rtrtwiPVb8q8THCvGtAfeRPss_J2En2Tu3rDWxmRJt_n2FCi2LLx-TrtRx7C9Yi3n2WzSjqjC7TLvT2X0ZFHaGigi4MDm2IZST6OdpkBki8_nzexhUUvg1gJnfFjrjel9DNRu_B1FvwED2FNawJV8OvHAFzddvIfWzAPIteWIXYPqrJUAxg9ZqchlrkYG1on6UCpWaDGpUmpX7uI3Pf9raDe7Ud6XoK9eJvr55ayn9Xw4Xe2j1t9KZsHb-28GP0UjDwqrR0WUWE0QXnU5oQjqrr9Eb2IVwON-YUqOINnjBuqwiAFzGU4HFFodZ_aYjVPefYidfow2rtRqInnGY1p4Qkmo3KFbYMMRRMRiJ-wK4sgzyVzKp32krvelDLvXJtsN2WS-8WF3Uu0ixX55YESdrC-PGTd6v0iKtf_hlU2f0t0fxn5OU_Y10YPDAs6M6MkyTJxVJbo_HIW7TAurxUI6sSBGx3xMb_ZQDHsKzgw0r8z1s-zVG33DIj4I9a53l3PdTuRjEfRjPnn0RduFAaveU7ewBTPGFyDuDzqFxeFlAfZCONBMwuJPnRO5WcP1BeRKfhzA49uRnNG4sjVUVAiSlXWSh2yYapiTEQ_9Lykm-JO-cObtwexx69gbSFBYEsJea8sQG8jHNmYBjHagueyXFDqrDkAObdIoxwdOt48YHI-gq-xWltLVcQ05-9nYvhhrwSv1_JF8AuMC2_DM5t6dXoILvfbFcp5MGGbva5_ay76H75tqliuSlAmZJ3TJHnBjHgukARJ2BvO5TEXNBTRJxv-cO75zvKHRInt3dyTEm1eO-flw-6Zt8v6lVroTj_qYg0wTPJ17iBSAjBbnb-NX966WDdVQFkCtWZbDWMXJia-ZEBIPU3eVM33iIRYZOUluM5-1TyLr1t52ll7E-XUTTxIwoPeB180xtnWuO3TiLa21fFtqEKCpIj3rqy4lDc6uwWoUnd-yXL5qjpYj7LRevtn1H4mGmC3sJJ1R7QyFIWwqU8cDMJXqfwaF4="', '2027-01-01 10:20:55.540932+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'body/68cea965-81c3-48f7-8a74-91e8bd809e84 95fa3874-120f-480a-b991-2badc6c8028f 01a2d0c3-c36c-7e93-a683-e4831482c5bd.1', '"fernet:gAAAAABrN34I2Vwd4u06iBAtjwEc8bppH1XAa1Ojb15FYcSQ49pEggTNpG1l4U4Aya-TD-ors_C6Fzu5saLMLZAw8Rm2mKA5_gTrA1jKtCrBbWx3-xnYq7WK9fNY9IjAnvaTuU2Rx6L9OKef2g1XztUP7PyzO7xqYgPa_ht73nrkfBPC-zgnx9TbQFqFffsRPfN_Y-999LfbW-jbEvDfkg0V3qMD1QBFdr78pRNZ-j-MGO1n50dtB4KD6eVffVGyoZ0aL0fkPQAzl4We9IZUmxG6bSVT1ya2LlVfkT77XlzPW2g2sC0M0CmY-sSqQvDUB7LsO8b4qf0aHUMC9Plbcx_xGa61wSjm3ir57Q5qfwbZdvZSibY4mBKCw4nT3vm7debwfUZbQNZD0HlIV68lS6yYBZT4VGUKHx4kz3fQ7csUQIeW6ckHQLBxLl9QrTCt7Qt21q9rGzgLs6ByrtTa0350kucLn3dPujwdg28U4e6rfNBuTDZZTo9Aez0qXazBgy52Qehu1G2LtTzogTmOKEExCXE763ytPb_l6k1HgumoDrI53N2AkUwEyzH5m7jqZ3ki9NkWHoQsey2KVQFWd7idUgqnA6f1XokWD_U9EsMjxAr7efNF9W5ITBsacXaWZzNhNYmWyL-S3YX-5UC5kbPcKBZQe6PKdWeTpHBqeWboM0u4RJZx_BR9fGwdFtrmU01nPUbI1832v8tQOaYX52tIIJx7R9XL-KAJi7aqFfgxYnqrGMtiE-kSvcUqL_CZwibxUJPBsbiFe0gB5ypOsda-JUJZv_-BLjbOb8hLRTxUXpzTWvbhfCMer53xFUxqKsDV6Euv96I4ns7WmqLH20AZb-i8UQp4ps5fmFnaWHdNr6HLetdbQtZWrzNSuvQHfKF2u6Li8kZIoP27_JuTFGUjcZiDWQNRiFmjZQZL0cT8cjDq8GzTL-q1kk5szEAhtTAK8ZpuOLiTlffmLABpAbAd9W9Z4P3bB5QTOV0m9Ff3-gkeQGBEcejPqWlDDkoLU3CSEUt0-EDncytN0Znzt38DtHhtB4hayRXyy_MUDvHEiZbtWREuWvKYH5tlGkwgpSf5Zt84ivqtdYA-nDnriMvBtu2NZYhxdtA7KULjWt48MNogMedMAdH-Pf8oSAP97DN9LCM21DQ1x7CXoPP_E7epdArBth9bZ8Odz38NIO45GqKXeX8gSk1OokcDmbnudmkyX_xGShxuAaFHQvs9UM7SO9kqSSfmKda-QMkd5P57SNKG4kk-KSCNEQ2KG-5bzfD-lYYWNvf2myomw1PqTwuuUaJVr3U-G_Uk57_Tqdk8BD-csMG3iOApVuLqAhWdiman-lQ2SYnol-fLLyPdfXUY-2_vFsfRrFYBCupOvEYuK7Gw_AC2p_uiTxiwuQrBd9zy-VatXYOsh-VAjHV1FnFLU_01ql9wP_z3p2MO0Sd609wJimAM31SOAmBGUEOUIpeeBTw-D3v2CD91RT7hws-zHSJhhXtqu26dqjAQwjEu92bnS3Hovgzbmh5UUPkUNkhLUUB1sxM2n800WSdRyNxAPoKMU7TY966HrBbfQQ1zfnBe6DoRkdBTxCELczcbsUCnhsouhKFlc38sC73KY16oGH2eMGp16sYFBMmdXWmZzzOjlR2WrxSLrszzs0rsqPxboK7f9VjyoUZCZDka0yzJp4BYajbLq4D_bsd994Gixbb0bWm_ZOnPKySRa0JYog06uzsmxzJF8BduakPRlyKeFEKuAH4gZ8qNjnOm-9aXsWEK0hquiLkmt-y6dcy-mm0vPBiiePdVsiKxxOgZrS3qDn1g8VPNl-EW7SqWQgObrNVahVZTfq-juBeMgcXe9jNhJqf7lu45rALB_gsjwJep-BaQO97BpfuAPo3lzyXjYUx7Tm0eLGzsmTaiLINXQi8vvMGdjbSirnnvMhG-UYMn4KYRAkC9255kocrO3QN0R7jXje2B9auH3sv8TG2XvB0s--f5MZaZxXBmI0T81UYiBEjNmfa6ZzRHWu78O55Nn0FerP2JyDq0smwCUP-NTzjiNsBhYqLXeqWywwbbmKfSq9wD0AMKfWDehl55mTb67x0sdH8duyXsKxaBjTbKBTCy_oesxjKxbTgdeAq58LkUKd9U4XCESKN1DzzTuxWzCeiso3w-jZvQZJ-jiMMj1N5ZorMNgljToD1JS7GNEcnWdXvhhIU-zcTd0XZ2fGAuNOlzrqk0hA5k_dU624i2VxAN5U_b3HEFFAK1JDsIVj9knqYpDWObk6Udd1a-VxfnD05kaxPbplgv2xpQr_DKs9hy8U_EoPX4evvdiwPOH7ZUJTBdf4zmXaxuoTmoNkOGQgylbSZTk2xzA9z24CPfCO5TDEURgmRxB49ehfYZDwpI9o9TlnAZ6J3u1SvEFcyLm2RZIqdljpXKzxTOp8DI3cce6WSJ5Q1MIuoMQvdLV8WH9VPFeBqMcP5hqmEovtZ4SYEImhi0f-q8ZSunaHU_KEHTWLwodfRcD7l0KtlGkvOKvnSNWtON1ZOS82Q6hNessu4CJ_CvLmqG81xVQjoWSUQRWrbVgFMpybtLvKxKKkK_KEohIgFFJc2nVxTjYV464f3vBOWRJH43cMthNRbrdrNg67d5QfJg"', '2027-01-01 10:20:56.513595+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'body/2ee4d529-cf75-40e5-881e-9679b72f8510 b96b0146-aea8-4214-a417-efaef8d1b253 01a2d0c3-c36d-7c5c-b82f-4926708c16a3.1', '"fernet:gAAAAABrN34If0Dy193MDd68naYNSAkqPvY_hXKNZdYk2JN47GPgfFjkzA7Bhs1ZYE3s4Dt3EX0ldUQNCsyX-2GLe5rtE6hRHd1VyE0eBOYJE4CL_z9CklXYphddk_-1VjtE6faEciXJpeTLyVYdD_IuNyr-SrIyx5X7fRF7z6piMOxoW6rUIHafpO0Urr2IX2AuQgDGfzysDzFIr2zNv_--uRX4voRNYHGje5LAI_kiuHRr7GBJvl05-cKuW8eSydzLiFhZnXvq69D-F4q4MFDgQ5LvZbIZkvevky3FcsXlLFJrUrdQs4RPRhhHgJXnNAKKCncu_TXmi0Xx-GvRp6BNZRs0lcfaSIRGlBxrAU4yWF87ohfkAcPMaugfCnzDyYD5ipRirvk6oxcC2gVcHgywjldkXzI4BeDjbsVEtAfiN82c-WuKoWDCcN-fR16sqedhBfTYX-mcNxfnrDNJUhqyQMmf02vg2bf9zUH5fBfBNjp1sS8ATj_8FNf-3zVPqN5lxQahO2d2lv_f0IcUMY2g3fkfLx4e4aDPxp_f4QwTwLnRS8IQaQrqKaADp5RAHraSNE5hGnwt_DjERJdbw-7XV8osaVfnFa31V6KJBinAHJtnpgAnVYI0soCPa1ltzxMjcJvMcuyJxOaHMI1npACZ6HsWe8o8VIZxxQnI4RJktD6ERnWmKTobFwPOzYT_M_FT7gjw1JFJ1FVf592SrNIhmZbXyMfEd1y3wZzdIzQXiuPrkvsv9725sz7PFmFC76OFzrcy6P6c5lwOVnCs6JCgDIQ8_uuK5j6q81Kyghrb-aCRWc8YacJlhKkItRjRYF93RcudjVgItNVn8nMN8Krt7-2xC3qP48VRlxsauG89mJrtjkcvPJy0WZCce95n7ODttCX5vQtbd99J65UruPRd5tRxhrBV7mqBeCzfWnds5WYnozCdVaIEU2V4e-Yuj3rhMO0FqEIudSdCLPW99UtK1JpBsnJrnD_jWSeHKEwXxbgHnWVScTFvL2j7dPA7jjZGDKe8vlauRNv7vtNCAZ4PCPvtOIMSCIImPtS0xcJjn1rkJkMO6SO01N9AIRWfTh1WETYJqrIliWmIYbLFMt8xlj0lvBVLjobmIOlBhW-TYbknDM-RIfwQrXM7dhjvtpKTh0cAe7K2AHpQjO6lKdQi4nzoDy4_cnTbJEOGOW2Zh36fKRdid7Pi-rd-pQOpaR11giN8BTwa8ZcjlJhJ-yoOAeBKiBtXn63-xvIonjgxVQtwx6BuUEXOXapvkxrZ8-9nWpywM8xSfzP8ZrAvJ5fpd4f7QOKIxo46lr2i6ROSFn_1fivc85APG9fQvY8KtWfzq-CZi2pfM5Rc0Sm0VPnHa0m0qBMkB6xRlZ87pCK4LhrXi2FYEya4wS5pCxR55FrXq_mBbp0hgot0V4mtVesku8X_4DFDfjw2fKfK8Y4O-GyrzIoinFreqX60k9nG4oijZnJTO5ikzoRQdwZsLp3xmi_f854aZMDhlq-jBhZafzAzkvyoAhfMz_xsIubJmMp3Gwpm5CFEDntjJVGwmVok-l_IJPwvvyOVjY7Tt6YMHoogDxJJHuiCRbj1BbxMQf-WrGWek2AmskyR1ilIV2APYl-6UswpCPakaVatVuIuSZynHyE0mynqqBHuPHM3cfHdsss3QOerRIgS3MkDlLYcoxRuxIEYvwye0KWQM8Wu_8zlZEhKKble9fAM_cHuP_doPjTmUdiBITxuI9VDpRZE4FhFQpAyfimZfbRVr-nblgHzcEL-6K6qRZaFRjZ-FYahj-PwYUhGsqDKIutlsP6gpp2wNMkeDeknB9NCZkQsGthlDp72XgiFYkafGOkGCnSIclvBmvEJyOExPdYPAQ7zPbiUO8nIWCZymtmGcl7qJg_SMwlrWIGcH0Gstv10SPVsH5EScktRCMO6aVNe5at84VH5m1Ea2SZw0YQyZ6-JltZ4OlCeGQ9QpiamirhhE9QYQbPmfRPNzkoBeCwZOK__Qj7T6f60kBCDkiNscBeAAkwFJwiai7-N5U6uV9LzCIZFV8SpYF9S6QYmH8dtqStszzUWwfP71p8neqC_U4xfWIzEiaAT4s-RBlce0BJ-I5s8wBQbIQN-RiyX6xrXosimijtOYjG3eXPIHjdZSruGGgV0-G3GgoOGpB1uBus4L3oIi4MyaKM_HfeMH8TTYWmujIJaWZBPIpncMJIqk9T0IxyRTfqliB-3mCZiF1Djyvw_3Mtxm794uGDfhh8PiNyo4ZebMCkxH3G_sXao-Z9-xprqlvOjmJhzC2JRoQsiqG922HAOnlEc9U65ftjujuK8JaRb1gFQTo5tOqYrl_kr5zv4LcaasmXgfzBb1udxkM7R5uxJIIY4e7GBqa259MDhFCpgcZg-THxP6xy9wd9MBSyP3uxlUWbTHkhpslJJSmrIS4mURSfmxMgoyqPaPyHl6EqzAss01Eg1GJEDA9VmxHMXEJjf1M0qwh_ANpt-1McrCTDAgDNavX7c8FD1uXQo0lvROOMgfSC8exc46ZjaJ5NZEHWZMgcVM13hqTiLCpPMd9qKUOweZJEKrYKv4pPlpRZuI8DQGzgi6OKTFWRBU9PsBOvhiIELJCfU5dUbeXZ-80rxTRhu"', '2027-01-01 10:20:56.533553+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (6, 'page/0', '{"format": 1, "full": false, "entries": [{"kind": "job", "at": 1798798824.1108134, "owner": ["01a2d0c3-c368-719a-800f-6af8e71f097e", "jobs", "r", "answered_in_triggerer", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#answered", "request": "fernet:gAAAAABrN33oXGlg8a9izj3bH4p6GnO3sE3XDojHrxHTSjWQQekQaAG2s6qIqySGduBjC0RgCiZ0MzYyzVP1dvlUtXDf6EE7hgi1lGm8JdpyFLlA2wlEyQdoj8Y702sXvEmhAiXEBpID", "deadline": 4952398822.709618, "message_id": "201a8ed9-2928-4505-b112-15c381879c54"}, {"kind": "job", "at": 1798798824.2034457, "owner": ["01a2d0c3-c364-71f4-889e-cae421d4ba65", "jobs", "r", "ended_in_triggerer", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#ended", "request": "fernet:gAAAAABrN33okez5E6chTUkrJU2KId1tdQ4Kl2nKy-YhiewHMmRkY_Cg6Dlx_ECeuffxVBSrpXeB14IJicakyN69Mg6XzQ1ZcAJoKZlITulH7ORntEqUlb4=", "deadline": 4952398822.720016, "message_id": "26caeb57-5675-4941-95a3-e91f78f811b3"}, {"kind": "job", "at": 1798798824.2199378, "owner": ["01a2d0c3-c36a-74a8-a4ba-a81fee3162ed", "jobs", "r", "stored_in_triggerer", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#stored", "request": "fernet:gAAAAABrN33olYxpk0U5rg-O_EsrGZ59aQUQmwSKgq1a4O4veGriwdO6ohuUFvoWtFzOLrpu8booVX0iOq5efEeoSn-gcTifFKgSb3TWBmRxkK8VJp9BA6g=", "deadline": 4952398822.734948, "message_id": "9da7b5db-b1b8-45c5-b7bf-18fd2e033ded"}, {"kind": "job", "at": 1798798824.2349665, "owner": ["01a2d0c3-c36e-743c-b8af-9fb91ae02dad", "jobs", "r", "mapped", 0, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#queued", "request": "fernet:gAAAAABrN33oApbgUAfCboqPjVcezi5rIIJjhm6zqyFPUF5MfP-_cuJswW1BU_x4CM4XjiqJX72a9Ww2LKA73QHzTnqentI5-ujR7xzBqLok1CyKrQUGY_w=", "deadline": 4952398822.72363, "message_id": "3270afa5-0d4b-4018-9838-b507013493c9"}, {"kind": "job", "at": 1798798824.2350364, "owner": ["01a2d0c3-c36f-7904-8a5a-dcd5d7362464", "jobs", "r", "mapped", 1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#queued", "request": "fernet:gAAAAABrN33oDNfR2tktMpCiQ5LAJkzzsEAxkL9e2x2dpIVXgG6NhQtjiYDr-biz_N4yX73-wF5ER5ynEcmHuPTeC4juZvpOOZtGtXYyLPO649ny09HZVEk=", "deadline": 4952398822.726304, "message_id": "7d048746-a6f0-4a52-9fec-b935ccb55c97"}, {"kind": "job", "at": 1798798824.2350495, "owner": ["01a2d0c3-c366-70ae-81ff-7d7294815d7f", "jobs", "r", "queued_in_triggerer", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#queued", "request": "fernet:gAAAAABrN33oR1EzFNMEVlB6T9UWBrTZZm_WKJnzEoHyUa8e0F9c1SBr4NIcgYCt4INiq6AaBLZEopsJTx1v2e1jWyZufWAhBWS1GUv6lhDYfELAoOnLbjQ=", "deadline": 4952398822.729956, "message_id": "f88797e1-24dd-494e-9542-8b50bc47f1bb"}, {"kind": "job", "at": 1798798824.2393413, "owner": ["01a2d0c3-c36c-7e93-a683-e4831482c5bd", "jobs", "r", "resuming_in_triggerer", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#resuming", "request": "fernet:gAAAAABrN33oA5U15KJWSm3j8hbL0AjlaDwqIYY7C12rYSK1mlVWnTOB-hubhQCIUElSlWKWbHDljw53NK0_JoZDIZidCGLOL5BZy-9Gj8y857FtwShFmpvEbyI4xNIMPBCmRfRI2vXB", "deadline": 4952398822.732708, "message_id": "95fa3874-120f-480a-b991-2badc6c8028f"}, {"kind": "job", "at": 1798798837.2232072, "owner": ["01a2d0c3-c365-7748-a29e-489a49416647", "jobs", "r", "ended_on_worker", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#ended", "request": "fernet:gAAAAABrN331C-tZph-kSDJjTuZut59LXmgFElrYg9Q4b_oOkBq-s-YKC9OnT8eRaJa4DIV-nE4t7lwYfC3HMVuame_9F7W5Mzf9hg21frky5mc23XEZis8=", "deadline": 4952398835.9522, "message_id": "30ae0713-88e6-4eb1-9926-7cf82125f3af"}, {"kind": "job", "at": 1798798838.1585572, "owner": ["01a2d0c3-c367-7efc-b77c-dc0c0f5d7c33", "jobs", "r", "queued_on_worker", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#queued", "request": "fernet:gAAAAABrN332kOnpKNCUhsotXKsag7D1xF3CcSRPCtoHUGcLCVyFLCriTPE8QhEVU-y6IYhWOR7_06YfMXZ4CNzWiOIRx62INSkjL4fyAB-cfeh2z2kgFxk=", "deadline": 4952398837.581756, "message_id": "67536372-38ec-4e20-adb7-ae31f7d27995"}, {"kind": "job", "at": 1798798844.2308483, "owner": ["01a2d0c3-c369-7fc3-9d6c-c78792eb9f19", "jobs", "r", "answered_on_worker", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#answered", "request": "fernet:gAAAAABrN338ONHQDtcsS8dskROcdoq__JjBMWeNtz0pFy1R9HWjmwGIdcZ12HP7U1jKiaZKJ-j5Doc63wVt8i31gRpENx6fbWohnC5KrihLoaD600rHqchTLyHMDqbL-soqAjJRbXR3", "deadline": 4952398842.19384, "message_id": "c6471bb0-4835-467b-9d82-6816804041d4"}, {"kind": "job", "at": 1798798844.2361948, "owner": ["01a2d0c3-c36b-71f4-8a27-a995093e126d", "jobs", "r", "stored_on_worker", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#stored", "request": "fernet:gAAAAABrN3384i5DS9Utfjde2vaAqpT9_8hE2po8fZWaKfwPWcZXhIEV0CWeVUBPSaQ__aKBBoyC4fF92xLXwJBwG448oJDnnRmtgO5mand5CXpho562tWg=", "deadline": 4952398842.279868, "message_id": "e87b30e5-16b2-4520-aa8a-57e1bf404340"}, {"kind": "job", "at": 1798798844.3252969, "owner": ["01a2d0c3-c36d-7c5c-b82f-4926708c16a3", "jobs", "r", "resuming_on_worker", -1, 1], "name": "repeat", "queue_url": "sqlite:///@HOME@/queues.db#resuming", "request": "fernet:gAAAAABrN338LiG0jDmp3mgK8j5jnZeI_kUf3SFQ7G5Y8gw82klZxQ0I6XDgxFJ5liEHUZ7UbrKFJCQXh4nWQ_5awUaeiuKXtQH7WXOtuOS2GY7DIVtM-KkU1RiC7OS-uhqL-O4BFsWZ", "deadline": 4952398842.46095, "message_id": "b96b0146-aea8-4214-a417-efaef8d1b253"}, {"kind": "result", "at": 1798798845.6867561, "id": "e4036dda-239d-466f-9bfd-37b95e47d30d", "answers": ["30ae0713-88e6-4eb1-9926-7cf82125f3af", "01a2d0c3-c365-7748-a29e-489a49416647.1"], "status": 200, "body": "fernet:gAAAAABrN339cMdYVEb_Yq_fjZDlbD00S15Gt-FRWM5Uq-bvEosXLBm2MBYvhZDviEYw9B1Sq8TgqRSge8XuEmXvUYyZzJfP2sMfyiNht3cLxQ_aibtZnuZrwBCec2V_R3UweqcURLp07vVWh7Xp92B0TY43Kx_0KoGQLqIvzNDbBOxXGys61T6EVVp8B07wAQ4yPLDFd4Rqs7O0dAsvlGtDlqQlXmHhTSUkD68JIGoJfHo_ejlAl7sNtHpHNOd_GY5PCD3mk3WGhguYcDD2zl8Dw7ASi0QVdxLPXSmGLpaR8G4kaWF1iYL18G_aCQ8nLSEVG6tGwDjjenORXlaMR181j1cp9bwORx-YbfnaJdBvT8EzlsfFp--dNb-zXekc4a_V-A6K-dgTv3f57MmuwztV75eTPeoxdMk9CgKxZZ8pW0A-5NZN7-DJG0tzqDEtEdfy9JZxni04PqGoX3wswYTJLTb6Mmzq28yMe_lvN3gCWgoSAho7iDH7Z1u0xLxm2v_zTS8RkFGCCgMW-9Q8wN8FiWscMQbFJTGSxYqtM5YRyInnYSXElsMpUci3uCKok6KbWrLwt5zxac-yvOoTmMZfbSoMG_3ILLXjUUiY_ahdzGAuLDRp4YgOI1QeozcSxrd2LFvsgvnjm0NUE4VN0DuC4uJXwEJMHI57XMHYz_1_Hz7bzGMyxFZd3vaiVL2mOxKmZTYRk54cwiX6ohb6-1AP-MnA5aPlwr8yIwr2DWdknf7tO4BJROgz4_9S9lBIxvjzjLil-JMjOedZ1fYucF9g-KL_qhR6CJzxF4vq3hN9xLTqn6SCzlol_Te82NoZuIAbZlQclInBHVJclvvSivJNDgRK1vYvzhMnjvCej63YLNmbzEVubAVTtn8yNacmz_iSsU3SRCzZ93NCcydWU2_k8givO2HuShNbLMKucVDS5SYTaevn99HeVjdtVNAvC3H1yHweSW5TgvjxZYhOLVAF2LtB2biXXTFJitHHYUhhuId2AnDGR03iUsW5TH50PGoXb-xwbTLTEpicuzW0Su3N3l-YAm46JhrZQOxCNv-RPY80wEmKKK_skTFTHOsIa0UJBm_Z_rXE6AvixCrjohrBo2hUK8E3AWwwR_YYmsWjCZk2BD4qRropX1e0IWkbGnZNpaMN_Gt38PBPyt3bkgydShvRczOgUtHJ6rXTtRUV0oKO9SpHS0YONq4PIxZJvpLn7ACZ5Kh_nzXznQaycYyjHb14hyRAa9_dRmokDjF75sEnajZmsZDLxkCygG5AprQH4U4GSLRzb-GV3ST4lGMPdtGlNkTSjYt2nUj3tVxUyT_DzDbsvSg_Edpwj_I1j7LPNtKgqCHMQPRAkbJRWPs6DzQC6_8yLz6C5iGiwJoJeEuMHUvfvLDrvBN_5DLOjmj0qzElk6VA", "whole": false}, {"kind": "result", "at": 1798798845.686926, "id": "7db51bd6-3afd-4332-9004-bf15051fe895", "answers": ["26caeb57-5675-4941-95a3-e91f78f811b3", "01a2d0c3-c364-71f4-889e-cae421d4ba65.1"], "status": 200, "body": "fernet:gAAAAABrN339XsgNA4BuMKf1mDVZGPToCqFGPJvlSIIWqnA-W5CytHt34GL1zXc8B4Vc_9XaALEQ8Rkm5MRCaMbs6QXj0fBwo-yKw34P6W1B6vWcCU3F8jMUTSKvepVnkKQwmFUfLwSN91mxYfIrwy9BwE8XB4WL9WBcPIr0gge-0lmgtbKTKvjWWJeRiNwDyMaDHy2wNJyjkJHB-Y0PkqkBbR1PocAQ1vhDixNgnz93kF6wAre5or6zfLfTy2Cx33OmtogNPIn_ez1PrD2d_xbHibbAGS4nBI-tXf7GY_fMQH5UsxSkMhhadE0Obz7Z_US1zKwHRAhdTm1FsrkesR_dbgezBnm5lr1mUMLHMyWixzk0R_KFQdB_k8P3l6FeQIMHwLDwVpP_Hl1rUy5YThR8C1CPLnGFsDeUPCZ2Q_1XWJWvIbJ50u-eQ9KQqFRRNZsd1y2zq3vt1_jik5idfqDbeheAbMlC97m24Ss1veRoz2pwX379QF4EREsqrknLDexESlZ08YYEK2EzfX8_RD-kWrkVEx4r7xQrODuT70cNx5s7SSsqA08jy0iT7OEKUo88L6vXRb7Pyna08WQejQ1XYi6ARawg8Wqtk_D0q8VaSU9tL_BgBkag8PSshXJgvDN3m4g0Wvgr_T3l3dCWGmzuFFvOWTEAwmoQIzf9Hale7iJW0EazcxJ5bW1zpVz4u0OBd3eXiYN0f4UaAevVIjV_wWcLR8VpEOGLKyYwBZuGusBZSevzs8MyMQGTrWPC4fofnpfaUkw_su7ELraK9misRW_WyvRKjuXYMwrJ_7A1k07puJn6zCVLMVYC-ADUYJ-GN4iVfXKB8yDxXg0xBY4JtJnglZgFCXW9UxlLxf1r1Z2TIGpQ8RX5RBgYtZI_3zfnD-cmRQN1eJjUw6rn59Nw0nGGn_D-AZnGnaJYceoy07aip3P3snIWXHworAnCyRO5-NSI9riHjrQqrH0FyWlWnUP3MxmvK5U8HHZ8tqow340B0ZP85WV7hVU3qfSIW7kds5h9xK7Esrt4W4ifrXwgE9OYf7uiOkFlFX39un4CyL-3GhvzhdSZP2wnkvWZlC6TcAzXfqxlWS19G602EBAfvcufCYedzsz1i2eWg9l8WmJ1ycBVFbShJg-jx_GSVZttpv3Vs8YKxv29UecW_3pQMZs4IlF0j9Sru9EKDGWFV2Ma-tqPY4zqgw5gFa4NwBb7nCTIruHks31SXuGkBhraWqkZ2rms0mVyLurqPGituMOPjB3jaX5JCi51b7B2-lpokVPmEw2NZ4Q5sCLy77Nqp4mJUcF49KbKRZ0ezIEdTVg8vcj8pGGUDp36cfHrX2RH3JqD0rqefNDuVludIePypuir06M1_Lvx4FZuBxgS_3mr6Ak7E0OAtk93fNYXKUPxC2fTHB1f", "whole": false}, {"kind": "result", "at": 1798798855.4791877, "id": "0fdecfdd-4474-43bd-aecb-c7ebe2dfc688", "answers": ["e87b30e5-16b2-4520-aa8a-57e1bf404340", "01a2d0c3-c36b-71f4-8a27-a995093e126d.1"], "status": 200, "body": "fernet:gAAAAABrN34H3xSoLJuNhGEMYpYf3S6krlvWTG_xSGslyKYtBkmGP1wJojfFN6yjEN-68rTTScWNkl-JeLzq5Iaqt0CeyY7F0qRrXcLPFkdteSa7SyCCFbJzPUUzTsriTAw1F3mnIHZRg0PrRPkjs_oP2P_4wJCFh7ltg-8ufFF3BbriPw10zeM5HZ52RFX5grvo6hMGw12xmFIq-dcEe8y_OtZHKHex1x7BF-slkNcN_dhblq7w4UCnKv4KOuJtLZ4SbFVJgFFSOCGZ2mOEtV6a-jm5pIa28etgfVvWMEcT0lNNunUeOkgUj4FAU7XCmlQRbei9bm_q7eKMfr5spYjbGTFbwsXueAs5solPMIF6eP9esDK7PUFvS9t8nyaoe_jSsdU6GwXgpZo9Sal51mA_j2BZJzJU2Ysk7sMdK3DOVXVpNepnnwax7a-G5WZm7Z-ruiM9QOEegkcwVFXtjUbHDM5ebl7aQ4ItntlUR_wKme9s41fCzbslAe3XkvolrlzAcvnOeaRGI-nWUAAIAus7YKcTZ9NRwUEx-qdJHD0prOUdXzhYSp3NfxnF-TluInoazcG8ni8Mh5uDslqIZ1WdM8iiorWsamLssDKwwzEPVm6ReQkT2vVeZhuL5vARt1BClw7YMA1V-6I8ceIYgngHZ_c6cbFam9MfnDHcg9q_Alk06fK8EdDzuM_xByzd573FJljyc3mSf-BWrfOG9pXmT7ZemvGmeSejXBUIm-PFuPXUZ5KKWiEw5L68sJLFqTV7S-O6r18Dx3iD65j9EvhNeSESr9bboD6rPDdaSzw61Xpw3R_uU5Qt7yjqQFRtkbhHB97Dw4ocC9qFEed5Sl0oqIqBQVxaOb0WazcW0LeFETcQogOg2K0JUKcz65KHEj8Lv34OIOc1vlUiFnn8lujR3qGc9XzF-QMMBOloCl43prvSEuXA0vE1PKPMI0rk6Wj8UwHK4uWyVCKKgaD_M8Dgz7UpVd-4BtLHYvltsuYLjw_d4VWCdQ5XcVCX15Piejs_q-Pxl5YvwLqRRfzddYlfEXjPMSuo9I6vl-L9KPsAB0KyADKELc6u4PYNUo74XQ5aDqslDs3SB_AAaPrs3qu9DqjXuR2RcvLV_ZJnLqFoUUFD_CQLmcPIaGQqNMWVv8Ap0vUPRDyBs7uOFJIS44g7_E1bk50rsA9PUkWqe9Cet375SKI_TzMsa8surGMtBNX5Wzw-k2ktKArirSc9WZSjE9S6NfYh82xAEMcM32U39RoTdDgoBGLbDxcE0oCep_Z15saGCKBcdo4V-KLFm1dXxUasE-MHLUMVcK6YQeC_6TrlCoodtlZVqdv9vEybbPXrXsJR5CLi9pGjiTwH_L9RyAM52BnwiTWq6f5Otvnce36PY2fVVr8wZB8RjOTRlIAOMZHelxp4", "whole": false}, {"kind": "result", "at": 1798798855.4793372, "id": "007f20f5-e34f-44ea-8786-e286469f2679", "answers": ["9da7b5db-b1b8-45c5-b7bf-18fd2e033ded", "01a2d0c3-c36a-74a8-a4ba-a81fee3162ed.1"], "status": 200, "body": "fernet:gAAAAABrN34HOJR8vD1-X7F1tpWdE2ORLAfx_nTVam06wkuyd9wGZaZ6JONt-pvZn8er4LskZGNefzzw6g14BKgHT26bTCGD-J0b0GOID9BncCNbgk5vyXbZbKD7pip0SldkjCHAExuoX-DPXnmYfVWBjlALfJdGQ_RYKmAKp-WvJXYN6i-RWzsWdzRWZY2ptQTYPUwQ8y19IoUjCSYQ18wMS12RQkQWp3PVdy2KpANHMa62B_qfjICDFoO9G-yIaRg7vx1SIj0sW-TB_qyF192_ScHKWvxrCemf2Nk7bkEoSgXSk0IFFQGGNfgQiao1ORaT0ynRuPBY-vEt1tknbPquYLupOa-D4LHE94cW7ZW72dEBwpXq4UQiz0Ki42QXsNFe6osKLjfQ2vz1wY6TitmuaNVU6OK1KRZXy4OGxkQfCjzHYzeWhcnl93H-vqixK99zrRnJ8HFSaW06z2HJs70nhZOmgDie_N_yvMboj0L0W7ljyNdJN3f402GeK77msaUn44jdL_yThCJupf2V67OEspCBltPYRY_3JLkHe5__pTOLW891mHBFnVEGttOT7bp93t0UJWIN_adHbMXeIvgif3y43TKorvNZNpIGrRTsNXTZt6hY9jENBaT1Oo-i97sU6EgFHSsddDRIYgBSwfPJP0c_0aH8F2DsCcKQhdllhafMuBN_UonHiZqGimhy5IsnaKzPaR5tJModiXMEq6z3NKPjDaEWglYXftX1z1oD7dEEXfIkKHzXsYlIDIt8PfBE9RVrgZGJQxNgCpVdADboF5Iv_AIj38gDo9KmtWoulMIpkZ3IjEllaU7rabkkJNTxG_8joaMVWulPpdeA3vNQesvmAAVWv3LqVTtLvHerMZglxT3TV_6qU2EOT82krOrINZ9DaGoH9JPDlj2sXvF68bVpWDdiCm-4aCr79Hdwx9zNgQmDFq174I2VpeaZc6-PtnR3OhWoO8QtBfYzVz8XqvWGAgcBb_oXAdYw8wuOVIUDmh-bYUO1DSOBBZMgBHXAIUt5ygGJ0XQjkTYoe9hbMTX76gQTm9n6A7hj1rsI9kXw0DW68meG6-1Njkai-6GEyfpU5sza76Tg4wJIvSb-EGR-6WuGCEorXdU2zwkK9LjsQ5ZVkSqspWdk5f_cL4e5uaYRqDX44xSjNdYYsxOQfEZtAilrNTL82y9qaPP87pfGzOwIbHdOfMhjBF2KqYbgHIKZo1zTwEijZNoic-uZbXw50awAWetgvbUM5CxtFFqLhCiBDJYSaK8FHVflsXNbW5iQYR6x7ejiAeHKg8MaL1zT16CP0M-pah8nsx2ubtWxTEMRX2PX5c9ubB6IK4yEKq4qbhtVaa1-odVJJ5Da1XjRgHxZOty3ahGPSjHKGo52RFMjfhH1FGLTh0mn-UDfvOe0sZKa", "whole": false}, {"kind": "result", "at": 1798798856.5055375, "id": "68cea965-81c3-48f7-8a74-91e8bd809e84", "answers": ["95fa3874-120f-480a-b991-2badc6c8028f", "01a2d0c3-c36c-7e93-a683-e4831482c5bd.1"], "status": 200, "body": "fernet:gAAAAABrN34Ige20mod-IrjaNv3Hdt2wPSxkSimhvnlSfpOcZEU0BY00Kgmns8jWXs3dRkmdv5QDx6a1kXpyJcnLxyAcj_d1ypJ56qsOs9f-iw_ZS3f648ftoJJylukru1CHgPWEoqthdYwfkTutZnY0rNArcirTdX-rdMJNBf9LgWmVIokf3nUPmr28Fbt3-5_dDJcKGVAAZIHKJ2mwr7Wl2sHopbvJcElA8xE331VqVEfU9XLogboe1G1Awnd7caa8GXGcpZuWrLJZRI40bsoxkWinqZbhQ8q4-owRBnFl2Fh_4rdwR4yU31YgBhMfZXs6o25ynkjFfehxKRQYfd4_rESDhFuvtHYpOdoRYX4ParuK9sq1gswwRxb2nodz4lXtfgDrk4SuGLNM0eNuyZ-R2ca0ZGUy15u3adfpcHacuBTa4DkmxL62v2qPW-yEbSaqdy8ONsrKmf9OK3EP2Giuf9lWnUCWUfx81SbQHmhd_LotrLnjZNsCraINZPFbYenKgmvlVB_MbBZD6IRL7wVRHuUdr32eYcdgjHnztui6wSad_e3BvqbbFpLXms9Hzlr9icpJj_xYjPgBEprNJBLSzP5E9KZjiZ1Tr7PwknlIdfDdMEUuHKrY6J9oW4cxNxYNYKNQS5TR7zFsujwlpMr919mmu39E9YnMZUD3wALPsYD3bMa9UGb6VJG1-dnz-hZxHgV5ZAuXvQpfjpAH_EI6KKKvlh0YCkTwLkjNKh_QOgiK1zmN0kQmbaqRQ9MY167P0pJYUEtJlqpR-aoL2H0w67Z1t9tkhnTD5vL0HUHOBg3JWYhtR3lRUDkCheTPCF0mEDFddt0YPYCWfmS3lMKYhf5GX8yUXzgdv1kMv56dkAkerZayJ5GbJLHH1U2x7WHyA224IJAzzxLd8euzAMan4KaV2U00WicGHkbMtxlXlHJE_UUnqHsyoEtCFzVL1Vv1jHKmeSS2Zu4pF0-QN4k9ClTz1_h35EvC_v_S8vZvX2KOE7GvdYMIw_piDrZX61tBwJRyWDiNCBi9TpoqK_t6h7F1dkPA3rIWUyVZF2-Lo6K0neJa0EjEW1vcWGyhcry_j2gMjjwu2ouZ1Qr4jcKmipaiXTK3aQ1RVXLEYbDW7Vs6dpOpMMsLYeskvgDUi7O4uSxOpUQa0C6_zBWjeVrzoknQfphjX7bVhJ8Lh3yh7YSFu35OCOTyjUfvXlZXALZBRFocHeaxMB83g_S4GkkSj05bgfvE80qVi6cV8cKPOmsJE8YfUVco1QJG5PhNsNmYy7Z2wZpt2m60NJTSxlJWERne0fbQ3g3ZgSC3WbKTM2sxlODt4FA3unShWBp-iZP9RWDfzcCagtJTucK6T_QqZzMN6dd21r3ZZUQqhiFZjgdUYAy-eKjCNOmm38Uns0OwCs3KhglG", "whole": false}, {"kind": "result", "at": 1798798856.5056438, "id": "2ee4d529-cf75-40e5-881e-9679b72f8510", "answers": ["b96b0146-aea8-4214-a417-efaef8d1b253", "01a2d0c3-c36d-7c5c-b82f-4926708c16a3.1"], "status": 200, "body": "fernet:gAAAAABrN34IWFpIUe2CH7ITrAPD7Co0F9GU5Nc4CppDNP1vBwD-Om9FI8XQNVGQmDkPUmNfCYoTJVtq1ZQlWtO3j_YEciAUTHkiJlva_opFZjEL3X3ZUQKHx4ShMfbEBr1C28Jr_qnKwTZflFUREHEPNrvlP-s2Dd6He7EY40EyTYMdxiFq5v3g0VDa1QT0MbtvosnIVmBHLdwd7mS1TL681bstQdJ6oPyS-tDXF1bhT0r_Cl9I3sQ7L4srcofmlQ7xP9-AbSi4o423qUNb6bPlVaAM47AFvsW2LByl1wf7Mw2buQxmcjeFNTA773j5eHLKXi4DQXFUtfhfs6cf4kgcRmlFgKZpqWfapf_lxBAGJ4n8txZbr_WF-me2slzmSxoJ3OrVwYgY1lrxIOlcwaaAbbGMr7L6CKz3SgLGQl6Nl7hjRsJwHmxfflJjs-0E7jMirodAvHp65pjK670BdVAWUuiNO8d2Gbm1OK402KH1weZ9k7VR_O6R6az1tsX1Fo4GDUeqIFqzzMFsLTlzXyRqfwjSuLu8LTB9aBtf3Qc0CR4UisYZMaXCeiPJrfSiifZxg0Nuk-yOXwCfTe7TqVgaFDHIEz-OT5E98hmAx2RxZGnfdsBc-s_eVp-ceB4-t2m_FX_Yd84xFhopbHjx3EC6G17oprdmMNnZvdjEKNHOzLZglbSn05CgeRCJi-8Ymzme8F0udw614_9sNqvwRs1crPzBLTzvrJ65PjE0u4smnYXbDRXdSwQKxOwJ6RUI2tULYiNDwrWfMqFjfkVse25hRIHH2y796Zv9hLbJTw_J-1eHL4ff9CIzKwkN1zng5T0iNSFRYCG14qupe6HX0saYT4xAcyZG5eRH8B9VWNJ6I0uo3YAhBsPaM2I5gN-PQe_nVlTRSzs6QOINKM-DISlwQwZ3UGrWNpJtkwffll9ZkaHsjG7dPtJCKACje2OMVSaMBj_a-vXd8qUMx0n5dh2VSHjcidqI0TP6Nu61rufNKp0B_grhBg_t4bm-09y8EMAxiBMxyNK1DTaxMW6rj9Sw4ENYg5OHb9SvhhtJM4sVuOyxn3wdyyXUeZJDTXPQZR_ykgVS5hVBPPKHESZLwOwXom3l1BaAW2d2b26kulEa0As1CqEexKggpUoxFx4mZEs3CtSjLHB1gIxmmBX5GkqpHsmLnZ4VwD6eDmBJmttwz1c8iC_VCz6N2DjG2y8bxcPe5IjIPRXX7vwzRXDet2U7mW8M-7q6WzGkmBcnZ218xCeThEO3dTWmIIgKEuEmXXdhNO2ZSrGyvXs8atoVb_Du0HmLGLxbBxjiJVchmVphsxwHQ8Xys4gwoUFyMO-b2liceCCg8fHKRBkmwXK0cMUhdQtYdmsFtz0EB460EvnIeMsWMFz3GRxQxB3gh8Buzdn_Dzu0Kdkm", "whole": false}]}', '2027-01-01 10:20:56.558571+00', 'watcher', NULL, NULL, NULL, NULL);
INSERT INTO public.asset_state_store VALUES (1, 'requests', '{"version": 1, "requests": [[3, "skip", 1772751600, 1772838000]]}', '2027-01-01 10:21:00.235747+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.dag VALUES ('building', false, false, false, '2027-01-01 10:20:47.741097+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, NULL, 'NullTimetable', 'None', 'Never, external triggers only', false, false, '[]', NULL, NULL, 16, 16, 0, false, false, false, 'null', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.dag VALUES ('days', false, false, false, '2027-01-01 10:20:47.742684+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, NULL, 'dagwright.arrivals.timetable.ArrivalTimetable', 'On arrival (0 0 * * *)', 'When each partition''s data is there, in Europe/Berlin', false, true, '[]', NULL, NULL, 16, 16, 0, false, false, false, 'null', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.dag VALUES ('days__arrivals', false, false, true, '2027-01-01 10:20:47.746932+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, 'Waits for the data of days', 'ContinuousTimetable', '@continuous', 'As frequently as possible, but only one run at a time.', false, false, '[]', NULL, NULL, 16, 1, 0, false, false, false, 'null', '2027-01-01 10:20:17.098+00', '2027-01-01 10:20:17.098+00', '2027-01-01 10:20:47.747586+00', NULL, NULL, '2027-01-01 10:20:47.747586+00');
INSERT INTO public.dag VALUES ('failed', false, false, false, '2027-01-01 10:20:47.748117+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, NULL, 'NullTimetable', 'None', 'Never, external triggers only', false, false, '[]', NULL, NULL, 16, 16, 0, false, false, false, 'null', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.dag VALUES ('hours', false, false, false, '2027-01-01 10:20:47.748762+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, NULL, 'dagwright.arrivals.timetable.ArrivalTimetable', 'On arrival (0 * * * *)', 'When each partition''s data is there, in Europe/Berlin', false, true, '[]', NULL, NULL, 16, 16, 0, false, false, false, 'null', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.dag VALUES ('hours__arrivals', false, false, true, '2027-01-01 10:20:47.751809+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, 'Waits for the data of hours', 'ContinuousTimetable', '@continuous', 'As frequently as possible, but only one run at a time.', false, false, '[]', NULL, NULL, 16, 1, 0, false, false, false, 'null', '2027-01-01 10:20:17.108047+00', '2027-01-01 10:20:17.108047+00', '2027-01-01 10:20:47.752327+00', NULL, NULL, '2027-01-01 10:20:47.752327+00');
INSERT INTO public.dag VALUES ('jobs', false, false, false, '2027-01-01 10:20:47.752883+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, NULL, 'NullTimetable', 'None', 'Never, external triggers only', false, false, '[]', NULL, NULL, 16, 16, 0, false, false, false, 'null', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.dag VALUES ('reported', false, false, false, '2027-01-01 10:20:47.754221+00', 0.3022998299999813, NULL, '@HOME@/dags/load.py', 'load.py', 'dags-folder', NULL, 'airflow', NULL, NULL, 'NullTimetable', 'None', 'Never, external triggers only', false, false, '[]', NULL, NULL, 16, 16, 0, false, false, false, 'null', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.dag_bundle VALUES ('dags-folder', true, NULL, '2027-01-01 10:20:56.880444+00', NULL, '{}');
INSERT INTO public.dag_run VALUES (9, 'hours', '2027-01-01 10:20:33.655672+00', '2026-03-01 00:00:00+00', '2027-01-01 10:20:33.812888+00', '2027-01-01 10:20:34.554681+00', 'success', 'arrival__2026-03-01T01:00+01:00', NULL, 'operator_triggered', 'OPERATOR', NULL, '{"files": ["@HOME@/landing/hours/01.csv"]}', '2026-03-01 00:00:00+00', '2026-03-01 01:00:00+00', '2026-03-01 00:00:00+00', '2027-01-01 10:20:34.543831+00', 2, '2027-01-01 10:20:33.657218+00', '2027-01-01 10:20:34.563402+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-5d149b1f7600cef924fe79b7f33330c7-c64d515163fb05aa-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80c-73da-bc52-3dc7ad0ebc2f', NULL, NULL);
INSERT INTO public.dag_run VALUES (7, 'days', '2027-01-01 10:20:27.490739+00', '2026-02-28 23:00:00+00', '2027-01-01 10:20:28.363832+00', '2027-01-01 10:20:29.63901+00', 'success', 'arrival__2026-03-01', NULL, 'operator_triggered', 'OPERATOR', NULL, '{"files": ["@HOME@/landing/days/2026-03-01.csv"]}', '2026-02-28 23:00:00+00', '2026-03-01 23:00:00+00', '2026-02-28 23:00:00+00', '2027-01-01 10:20:29.629361+00', 2, '2027-01-01 10:20:27.492806+00', '2027-01-01 10:20:29.640168+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-f1a15ffadbd7579c76d32b14e693deec-76f7a8ff93941886-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.dag_run VALUES (8, 'days', '2027-01-01 10:20:27.547874+00', '2026-03-01 23:00:00+00', '2027-01-01 10:20:28.365054+00', '2027-01-01 10:20:29.661227+00', 'success', 'arrival__2026-03-02', NULL, 'operator_triggered', 'OPERATOR', NULL, '{"files": ["@HOME@/landing/days/2026-03-02.csv"]}', '2026-03-01 23:00:00+00', '2026-03-02 23:00:00+00', '2026-03-01 23:00:00+00', '2027-01-01 10:20:29.654712+00', 2, '2027-01-01 10:20:27.549137+00', '2027-01-01 10:20:29.661785+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-209e0334503c8be6604e43d686e89245-4556268d0e20ab2f-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.dag_run VALUES (10, 'days', '2027-01-01 10:20:42.840716+00', '2026-03-03 23:00:00+00', '2027-01-01 10:20:43.893106+00', '2027-01-01 10:20:45.230428+00', 'success', 'arrival__2026-03-04', NULL, 'operator_triggered', 'OPERATOR', NULL, '{"files": ["@HOME@/landing/days/2026-03-04.csv"]}', '2026-03-03 23:00:00+00', '2026-03-04 23:00:00+00', '2026-03-03 23:00:00+00', '2027-01-01 10:20:45.222425+00', 2, '2027-01-01 10:20:42.846997+00', '2027-01-01 10:20:45.231014+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-c6273675f6018e7193af940fd17de676-c21223079092ccfa-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.dag_run VALUES (11, 'days', '2027-01-01 10:20:42.888564+00', '2026-02-28 23:00:00.000001+00', '2027-01-01 10:20:43.892096+00', '2027-01-01 10:20:45.20714+00', 'success', 'arrival__2026-03-01__again_1', NULL, 'operator_triggered', 'OPERATOR', NULL, '{"files": ["@HOME@/landing/days/2026-03-01.csv"]}', '2026-02-28 23:00:00+00', '2026-03-01 23:00:00+00', '2026-02-28 23:00:00+00', '2027-01-01 10:20:45.204893+00', 2, '2027-01-01 10:20:42.891877+00', '2027-01-01 10:20:45.207891+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-04488c1f39c2fc9203c3cb6b78ef61c3-544c0eb3c2a39436-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.dag_run VALUES (3, 'failed', '2027-01-01 10:20:47.784395+00', NULL, '2027-01-01 10:20:48.774498+00', '2027-01-01 10:20:54.049428+00', 'failed', 'r', NULL, 'manual', 'REST_API', 'Anonymous', '{}', NULL, NULL, '2027-01-01 10:20:20.345925+00', '2027-01-01 10:20:54.046838+00', 2, '2027-01-01 10:20:20.358018+00', '2027-01-01 10:20:54.049989+00', 1, NULL, NULL, 3, '{"__var": {"traceparent": "00-ed09a34ce216b48bbf1bc763a9373881-8f9e1eab01bdb4a3-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80b-7f18-84bc-cd8fb86eb058', NULL, NULL);
INSERT INTO public.dag_run VALUES (1, 'jobs', '2027-01-01 10:20:20.160478+00', NULL, '2027-01-01 10:20:22.640806+00', NULL, 'running', 'r', NULL, 'manual', 'REST_API', 'Anonymous', '{}', NULL, NULL, '2027-01-01 10:20:20.028632+00', '2027-01-01 10:20:54.076974+00', 2, '2027-01-01 10:20:20.165469+00', '2027-01-01 10:20:54.105686+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.dag_run VALUES (2, 'building', '2027-01-01 10:20:20.288781+00', NULL, '2027-01-01 10:20:22.644598+00', NULL, 'running', 'r', NULL, 'manual', 'REST_API', 'Anonymous', '{}', NULL, NULL, '2027-01-01 10:20:20.272442+00', '2027-01-01 10:20:54.085608+00', 2, '2027-01-01 10:20:20.29586+00', '2027-01-01 10:20:54.10569+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-6f2fb5d454958812a32107df62bd89de-0120ea6e03fddf08-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80a-75ed-887c-2f9975522125', NULL, NULL);
INSERT INTO public.dag_run VALUES (4, 'reported', '2027-01-01 10:20:20.416635+00', NULL, '2027-01-01 10:20:22.651005+00', NULL, 'running', 'r', NULL, 'manual', 'REST_API', 'Anonymous', '{}', NULL, NULL, '2027-01-01 10:20:20.407624+00', '2027-01-01 10:20:54.097416+00', 2, '2027-01-01 10:20:20.41804+00', '2027-01-01 10:20:54.105691+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-bd74927ab2f8d5e80ba942137dff5912-1f3d30f915cac104-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b80d-79de-8513-0e6c2dd77aeb', NULL, NULL);
INSERT INTO public.dag_run VALUES (5, 'hours__arrivals', '2027-01-01 10:20:22.553873+00', '2020-01-01 00:00:00+00', '2027-01-01 10:20:22.631472+00', NULL, 'running', 'scheduled__2027-01-01T10:20:17.108047+00:00', 3, 'scheduled', 'TIMETABLE', NULL, '{}', '2020-01-01 00:00:00+00', '2027-01-01 10:20:17.108047+00', '2027-01-01 10:20:17.108047+00', '2027-01-01 10:20:54.066687+00', 2, '2027-01-01 10:20:22.565049+00', '2027-01-01 10:20:54.105692+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-1893884a6b20fe185d3777d68c110309-223d72941a75f498-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b809-70fd-8db4-7d0bf56e8855', NULL, NULL);
INSERT INTO public.dag_run VALUES (6, 'days__arrivals', '2027-01-01 10:20:22.594927+00', '2020-01-01 00:00:00+00', '2027-01-01 10:20:22.627564+00', NULL, 'running', 'scheduled__2027-01-01T10:20:17.098000+00:00', 3, 'scheduled', 'TIMETABLE', NULL, '{}', '2020-01-01 00:00:00+00', '2027-01-01 10:20:17.098+00', '2027-01-01 10:20:17.098+00', '2027-01-01 10:20:54.057445+00', 2, '2027-01-01 10:20:22.59937+00', '2027-01-01 10:20:54.105692+00', 0, NULL, NULL, 3, '{"__var": {"traceparent": "00-a8ea3d2ce138e70b50ea0a8f9eb7449e-bf5dba9049b47a45-00"}, "__type": "dict"}', 'not_started', '01a2d0c3-b808-7dcd-89a0-941b2832f01a', NULL, NULL);
INSERT INTO public.dag_tag VALUES ('arrivals', 'days__arrivals');
INSERT INTO public.dag_tag VALUES ('arrivals', 'hours__arrivals');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b808-7dcd-89a0-941b2832f01a', 1, 'days__arrivals', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.288373+00', '2027-01-01 10:20:17.288381+00');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b809-70fd-8db4-7d0bf56e8855', 1, 'hours__arrivals', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.288389+00', '2027-01-01 10:20:17.28839+00');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b80a-75ed-887c-2f9975522125', 1, 'building', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.288395+00', '2027-01-01 10:20:17.288396+00');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b80b-7f18-84bc-cd8fb86eb058', 1, 'failed', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.288401+00', '2027-01-01 10:20:17.288401+00');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b80c-73da-bc52-3dc7ad0ebc2f', 1, 'hours', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.288406+00', '2027-01-01 10:20:17.288406+00');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b80d-79de-8513-0e6c2dd77aeb', 1, 'reported', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.288411+00', '2027-01-01 10:20:17.288411+00');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', 1, 'jobs', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.288425+00', '2027-01-01 10:20:17.288426+00');
INSERT INTO public.dag_version VALUES ('01a2d0c3-b80f-7f22-800d-abd5ca92cafb', 1, 'days', 'dags-folder', NULL, 'null', '2027-01-01 10:20:17.28843+00', '2027-01-01 10:20:17.288431+00');
INSERT INTO public.job VALUES (3, NULL, 'running', 'SchedulerJob', '2027-01-01 10:20:22.41023+00', NULL, '2027-01-01 10:20:49.079421+00', NULL, 'Linux', 'root');
INSERT INTO public.job VALUES (1, NULL, 'running', 'DagProcessorJob', '2027-01-01 10:20:15.864704+00', NULL, '2027-01-01 10:20:50.815487+00', NULL, 'Linux', 'root');
INSERT INTO public.job VALUES (2, NULL, 'running', 'TriggererJob', '2027-01-01 10:20:16.045534+00', NULL, '2027-01-01 10:20:51.089051+00', NULL, 'Linux', 'root');
INSERT INTO public.log_template VALUES (1, '{{ ti.dag_id }}/{{ ti.task_id }}/{{ ts }}/{{ try_number }}.log', '{dag_id}-{task_id}-{logical_date}-{try_number}', '2027-01-01 10:20:11.130002+00');
INSERT INTO public.log_template VALUES (2, 'dag_id={{ ti.dag_id }}/run_id={{ ti.run_id }}/task_id={{ ti.task_id }}/{% if ti.map_index >= 0 %}map_index={{ ti.map_index }}/{% endif %}attempt={{ try_number|default(ti.try_number) }}.log', '{dag_id}-{task_id}-{run_id}-{map_index}-{try_number}', '2027-01-01 10:20:11.130012+00');
INSERT INTO public.rendered_task_instance_fields VALUES ('reported', 'w.dbt_build', 'r', -1, '{"vars": null, "full_refresh": false, "threads": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('building', 'w.dbt_build', 'r', -1, '{"vars": null, "full_refresh": false, "threads": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('failed', 'w.dbt_build', 'r', -1, '{"vars": null, "full_refresh": false, "threads": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('building', 'w.first', 'r', -1, '{"vars": null, "full_refresh": false, "threads": null, "compiled_sql": "select 1 as id"}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('jobs', 'queued_on_worker', 'r', -1, '{"job": "repeat", "data": {"times": 200, "word": "queued "}, "queue_url": "sqlite:///@HOME@/queues.db#queued", "aws_conn_id": null, "group": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('jobs', 'answered_on_worker', 'r', -1, '{"job": "repeat", "data": {"times": 200, "word": "answered "}, "queue_url": "sqlite:///@HOME@/queues.db#answered", "aws_conn_id": null, "group": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('jobs', 'stored_on_worker', 'r', -1, '{"job": "repeat", "data": {"times": 200, "word": "stored "}, "queue_url": "sqlite:///@HOME@/queues.db#stored", "aws_conn_id": null, "group": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('jobs', 'resuming_on_worker', 'r', -1, '{"job": "repeat", "data": {"times": 200, "word": "resuming "}, "queue_url": "sqlite:///@HOME@/queues.db#resuming", "aws_conn_id": null, "group": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('building', 'w.middle', 'r', -1, '{"vars": null, "full_refresh": false, "threads": null, "compiled_sql": ""}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('failed', 'w.middle', 'r', -1, '{"vars": null, "full_refresh": false, "threads": null, "compiled_sql": "-- Waits while its scene''s lock is held, and fails while its scene is listed as broken.\nselect\n    id,\n    pg_advisory_xact_lock(hashtext(''failed''))::text as waited,\n    1 / (select 1 - count(*) from scene.broken where scene = ''failed'') as lucky\nfrom \"db0\".\"failed\".\"first\""}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('jobs', 'ended_in_triggerer', 'r', -1, '{"job": "repeat", "data": {"times": 200, "word": "ended "}, "queue_url": "sqlite:///@HOME@/queues.db#ended", "aws_conn_id": null, "group": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('jobs', 'ended_on_worker', 'r', -1, '{"job": "repeat", "data": {"times": 200, "word": "ended "}, "queue_url": "sqlite:///@HOME@/queues.db#ended", "aws_conn_id": null, "group": null}', 'null');
INSERT INTO public.rendered_task_instance_fields VALUES ('failed', 'w.first', 'r', -1, '{"vars": null, "full_refresh": false, "threads": null, "compiled_sql": "select 1 as id"}', 'null');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b818-7eaa-ba30-ebfacfcfa92e', 'days__arrivals', '{"dag": {"tags": ["arrivals"], "tasks": [{"__var": {"inlets": [{"__var": {"uri": "dagwright.arrivals.days", "name": "dagwright.arrivals.days", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "retries": 30, "task_id": "watch", "task_type": "ArrivalController", "retry_delay": 10.0, "_task_module": "dagwright.arrivals.controller", "max_retry_delay": 300.0, "priority_weight": 1000, "template_fields": [], "_needs_expansion": false, "has_retry_policy": false, "retry_exponential_backoff": 1.5}, "__type": "operator"}, {"__var": {"outlets": [{"__var": {"name": "dagwright.arrivals.days.kept", "group": "dagwright"}, "__type": "asset_alias"}], "retries": 2, "task_id": "keep_state", "task_type": "KeepState", "retry_delay": 10.0, "_task_module": "dagwright.arrivals.controller", "max_retry_delay": 300.0, "priority_weight": 1000, "template_fields": [], "_needs_expansion": false, "has_retry_policy": false, "retry_exponential_backoff": 1.5}, "__type": "operator"}], "dag_id": "days__arrivals", "doc_md": "Starts a run of `days` for each partition whose data is there.\nLeave it on: it starts nothing while that DAG is paused.\n\nThe log of `watch` says which partition it waits for, for which path, and since when. So does\n`dagwright arrivals why days`. A failed run here means that a store or a condition gave an error,\nor that files grew after their run was made.\n", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "UTC", "edge_info": {}, "timetable": {"__var": {}, "__type": "airflow.timetables.simple.ContinuousTimetable"}, "start_date": 1577836800.0, "task_group": {"tooltip": "", "children": {"settings_1f1b2bcb56bd": ["taskgroup", {"tooltip": "", "children": {"watch": ["operator", "watch"], "keep_state": ["operator", "keep_state"]}, "ui_color": "CornflowerBlue", "_group_id": "settings_1f1b2bcb56bd", "ui_fgcolor": "#000", "prefix_group_id": false, "upstream_task_ids": [], "group_display_name": "arrivals", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "description": "Waits for the data of days", "max_active_runs": 1, "dag_dependencies": [{"label": "dagwright.arrivals.days.kept", "source": "days__arrivals", "target": "asset-alias", "dependency_id": "dagwright.arrivals.days.kept", "dependency_type": "asset-alias"}], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "is_paused_upon_creation": false, "disable_bundle_versioning": true, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.294323+00', '2027-01-01 10:20:17.294329+00', '02b8af873c7748865568075a1f1e7f46', '01a2d0c3-b808-7dcd-89a0-941b2832f01a');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b819-71e2-bf09-27eea83eb1b2', 'hours__arrivals', '{"dag": {"tags": ["arrivals"], "tasks": [{"__var": {"inlets": [{"__var": {"uri": "dagwright.arrivals.hours", "name": "dagwright.arrivals.hours", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "retries": 30, "task_id": "watch", "task_type": "ArrivalController", "retry_delay": 10.0, "_task_module": "dagwright.arrivals.controller", "max_retry_delay": 300.0, "priority_weight": 1000, "template_fields": [], "_needs_expansion": false, "has_retry_policy": false, "retry_exponential_backoff": 1.5}, "__type": "operator"}, {"__var": {"outlets": [{"__var": {"name": "dagwright.arrivals.hours.kept", "group": "dagwright"}, "__type": "asset_alias"}], "retries": 2, "task_id": "keep_state", "task_type": "KeepState", "retry_delay": 10.0, "_task_module": "dagwright.arrivals.controller", "max_retry_delay": 300.0, "priority_weight": 1000, "template_fields": [], "_needs_expansion": false, "has_retry_policy": false, "retry_exponential_backoff": 1.5}, "__type": "operator"}], "dag_id": "hours__arrivals", "doc_md": "Starts a run of `hours` for each partition whose data is there.\nLeave it on: it starts nothing while that DAG is paused.\n\nThe log of `watch` says which partition it waits for, for which path, and since when. So does\n`dagwright arrivals why hours`. A failed run here means that a store or a condition gave an error,\nor that files grew after their run was made.\n", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "UTC", "edge_info": {}, "timetable": {"__var": {}, "__type": "airflow.timetables.simple.ContinuousTimetable"}, "start_date": 1577836800.0, "task_group": {"tooltip": "", "children": {"settings_f5aa26eda6f2": ["taskgroup", {"tooltip": "", "children": {"watch": ["operator", "watch"], "keep_state": ["operator", "keep_state"]}, "ui_color": "CornflowerBlue", "_group_id": "settings_f5aa26eda6f2", "ui_fgcolor": "#000", "prefix_group_id": false, "upstream_task_ids": [], "group_display_name": "arrivals", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "description": "Waits for the data of hours", "max_active_runs": 1, "dag_dependencies": [{"label": "dagwright.arrivals.hours.kept", "source": "hours__arrivals", "target": "asset-alias", "dependency_id": "dagwright.arrivals.hours.kept", "dependency_type": "asset-alias"}], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "is_paused_upon_creation": false, "disable_bundle_versioning": true, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.294335+00', '2027-01-01 10:20:17.294335+00', 'e1135968ea37f3d4e0acd17bb003b6bd', '01a2d0c3-b809-70fd-8db4-7d0bf56e8855');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b81a-7154-91d7-fbea51b8dcb1', 'building', '{"dag": {"tasks": [{"__var": {"pool": "building", "outlets": [{"__var": {"uri": "x-dbt://shop/first", "name": "x-dbt://shop/first", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.first", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "downstream_task_ids": ["w.middle"], "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"pool": "building", "outlets": [{"__var": {"uri": "x-dbt://shop/middle", "name": "x-dbt://shop/middle", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.middle", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "downstream_task_ids": ["w.last"], "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"pool": "building", "outlets": [{"__var": {"uri": "x-dbt://shop/last", "name": "x-dbt://shop/last", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.last", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"retries": 1, "task_id": "w.dbt_build", "ui_color": "#ffe3db", "task_type": "DbtBuildOperator", "retry_delay": 1.0, "_task_module": "dagwright.dbt.builder", "full_refresh": false, "priority_weight": 1003, "template_fields": ["vars", "full_refresh", "threads"], "_needs_expansion": false, "has_retry_policy": false}, "__type": "operator"}], "dag_id": "building", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "UTC", "edge_info": {}, "timetable": {"__var": {}, "__type": "airflow.timetables.simple.NullTimetable"}, "task_group": {"tooltip": "", "children": {"w": ["taskgroup", {"tooltip": "", "children": {"w.last": ["operator", "w.last"], "w.first": ["operator", "w.first"], "w.middle": ["operator", "w.middle"], "w.dbt_build": ["operator", "w.dbt_build"]}, "ui_color": "CornflowerBlue", "_group_id": "w", "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "max_active_runs": 16, "dag_dependencies": [{"label": "x-dbt://shop/first", "source": "building", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/first\", \"uri\": \"x-dbt://shop/first\"}", "dependency_type": "asset"}, {"label": "x-dbt://shop/last", "source": "building", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/last\", \"uri\": \"x-dbt://shop/last\"}", "dependency_type": "asset"}, {"label": "x-dbt://shop/middle", "source": "building", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/middle\", \"uri\": \"x-dbt://shop/middle\"}", "dependency_type": "asset"}], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "disable_bundle_versioning": false, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.294339+00', '2027-01-01 10:20:17.29434+00', 'f4a66b36ee99c74759b5e806031e97f6', '01a2d0c3-b80a-75ed-887c-2f9975522125');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b81b-7b49-a336-83fc3c4aecdf', 'failed', '{"dag": {"tasks": [{"__var": {"pool": "failed", "outlets": [{"__var": {"uri": "x-dbt://shop/first", "name": "x-dbt://shop/first", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.first", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "downstream_task_ids": ["w.middle"], "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"pool": "failed", "outlets": [{"__var": {"uri": "x-dbt://shop/middle", "name": "x-dbt://shop/middle", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.middle", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "downstream_task_ids": ["w.last"], "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"pool": "failed", "outlets": [{"__var": {"uri": "x-dbt://shop/last", "name": "x-dbt://shop/last", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.last", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"retries": 1, "task_id": "w.dbt_build", "ui_color": "#ffe3db", "task_type": "DbtBuildOperator", "retry_delay": 1.0, "_task_module": "dagwright.dbt.builder", "full_refresh": false, "priority_weight": 1003, "template_fields": ["vars", "full_refresh", "threads"], "_needs_expansion": false, "has_retry_policy": false}, "__type": "operator"}], "dag_id": "failed", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "UTC", "edge_info": {}, "timetable": {"__var": {}, "__type": "airflow.timetables.simple.NullTimetable"}, "task_group": {"tooltip": "", "children": {"w": ["taskgroup", {"tooltip": "", "children": {"w.last": ["operator", "w.last"], "w.first": ["operator", "w.first"], "w.middle": ["operator", "w.middle"], "w.dbt_build": ["operator", "w.dbt_build"]}, "ui_color": "CornflowerBlue", "_group_id": "w", "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "max_active_runs": 16, "dag_dependencies": [{"label": "x-dbt://shop/first", "source": "failed", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/first\", \"uri\": \"x-dbt://shop/first\"}", "dependency_type": "asset"}, {"label": "x-dbt://shop/last", "source": "failed", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/last\", \"uri\": \"x-dbt://shop/last\"}", "dependency_type": "asset"}, {"label": "x-dbt://shop/middle", "source": "failed", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/middle\", \"uri\": \"x-dbt://shop/middle\"}", "dependency_type": "asset"}], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "disable_bundle_versioning": false, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.294344+00', '2027-01-01 10:20:17.294344+00', 'b7ebe5f792d7581539d56b8135d9725d', '01a2d0c3-b80b-7f18-84bc-cd8fb86eb058');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b81c-79a4-b1bd-22f5266dd4dd', 'hours', '{"dag": {"tasks": [{"__var": {"task_id": "load", "ui_color": "#e8f7e4", "_is_empty": true, "task_type": "EmptyOperator", "retry_delay": 300.0, "_task_module": "airflow.providers.standard.operators.empty", "template_fields": [], "_needs_expansion": false, "has_retry_policy": false}, "__type": "operator"}], "dag_id": "hours", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "Europe/Berlin", "edge_info": {}, "timetable": {"__var": {"cron": "0 * * * *", "ends": 1772334000, "poll": 1.0, "zone": "Europe/Berlin", "paths": ["@HOME@/dags/../landing/hours/{{ data_interval_start.strftime(''%H'') }}.csv"], "rerun": false, "begins": 1772319600, "settle": 0.0, "strict": false, "conn_id": null, "version": 1, "condition": null, "late_after": null, "give_up_after": null, "partition_key": null, "settle_objects": true}, "__type": "dagwright.arrivals.timetable.ArrivalTimetable"}, "task_group": {"tooltip": "", "children": {"load": ["operator", "load"]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "max_active_runs": 16, "dag_dependencies": [], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "disable_bundle_versioning": false, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.294348+00', '2027-01-01 10:20:17.294348+00', '28723ae649dfcd6c9cbd85eff431bdbd', '01a2d0c3-b80c-73da-bc52-3dc7ad0ebc2f');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b81d-756b-a436-00adf8b87444', 'reported', '{"dag": {"tasks": [{"__var": {"pool": "reported", "outlets": [{"__var": {"uri": "x-dbt://shop/first", "name": "x-dbt://shop/first", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.first", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "downstream_task_ids": ["w.middle"], "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"pool": "reported", "outlets": [{"__var": {"uri": "x-dbt://shop/middle", "name": "x-dbt://shop/middle", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.middle", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "downstream_task_ids": ["w.last"], "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"pool": "reported", "outlets": [{"__var": {"uri": "x-dbt://shop/last", "name": "x-dbt://shop/last", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "w.last", "ui_color": "#ffe3db", "task_type": "DbtNodeOperator", "retry_delay": 300.0, "weight_rule": "absolute", "_task_module": "dagwright.dbt.operators", "compiled_sql": "", "full_refresh": false, "template_fields": ["vars", "full_refresh", "threads", "compiled_sql"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"compiled_sql": "sql"}}, "__type": "operator"}, {"__var": {"retries": 1, "task_id": "w.dbt_build", "ui_color": "#ffe3db", "task_type": "DbtBuildOperator", "retry_delay": 1.0, "_task_module": "dagwright.dbt.builder", "full_refresh": false, "priority_weight": 1003, "template_fields": ["vars", "full_refresh", "threads"], "_needs_expansion": false, "has_retry_policy": false}, "__type": "operator"}], "dag_id": "reported", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "UTC", "edge_info": {}, "timetable": {"__var": {}, "__type": "airflow.timetables.simple.NullTimetable"}, "task_group": {"tooltip": "", "children": {"w": ["taskgroup", {"tooltip": "", "children": {"w.last": ["operator", "w.last"], "w.first": ["operator", "w.first"], "w.middle": ["operator", "w.middle"], "w.dbt_build": ["operator", "w.dbt_build"]}, "ui_color": "CornflowerBlue", "_group_id": "w", "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "max_active_runs": 16, "dag_dependencies": [{"label": "x-dbt://shop/first", "source": "reported", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/first\", \"uri\": \"x-dbt://shop/first\"}", "dependency_type": "asset"}, {"label": "x-dbt://shop/last", "source": "reported", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/last\", \"uri\": \"x-dbt://shop/last\"}", "dependency_type": "asset"}, {"label": "x-dbt://shop/middle", "source": "reported", "target": "asset", "dependency_id": "{\"name\": \"x-dbt://shop/middle\", \"uri\": \"x-dbt://shop/middle\"}", "dependency_type": "asset"}], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "disable_bundle_versioning": false, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.294352+00', '2027-01-01 10:20:17.294353+00', '8dbaf1326a15f5609911a53a7f18f6cb', '01a2d0c3-b80d-79de-8513-0e6c2dd77aeb');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b81e-7dca-917b-7e8c62574b6f', 'jobs', '{"dag": {"tasks": [{"__var": {"job": "repeat", "data": {"word": "ended ", "times": 200}, "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://ended/in_triggerer", "name": "x-job://ended/in_triggerer", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "ended_in_triggerer", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#ended", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "start_from_trigger": true, "start_trigger_args": {"__type": "START_TRIGGER_ARGS", "timeout": 3153600000.0, "next_kwargs": null, "next_method": "dagwright_take_result", "trigger_cls": "dagwright.offload.trigger.OffloadTrigger", "trigger_kwargs": {"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"ended \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#ended\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}}, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "ended ", "times": 200}, "pool": "jobs", "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://ended/on_worker", "name": "x-job://ended/on_worker", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "ended_on_worker", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#ended", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "queued ", "times": 200}, "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://queued/in_triggerer", "name": "x-job://queued/in_triggerer", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "queued_in_triggerer", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#queued", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "start_from_trigger": true, "start_trigger_args": {"__type": "START_TRIGGER_ARGS", "timeout": 3153600000.0, "next_kwargs": null, "next_method": "dagwright_take_result", "trigger_cls": "dagwright.offload.trigger.OffloadTrigger", "trigger_kwargs": {"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"queued \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#queued\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}}, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "queued ", "times": 200}, "pool": "jobs", "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://queued/on_worker", "name": "x-job://queued/on_worker", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "queued_on_worker", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#queued", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "answered ", "times": 200}, "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://answered/in_triggerer", "name": "x-job://answered/in_triggerer", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "answered_in_triggerer", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#answered", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "start_from_trigger": true, "start_trigger_args": {"__type": "START_TRIGGER_ARGS", "timeout": 3153600000.0, "next_kwargs": null, "next_method": "dagwright_take_result", "trigger_cls": "dagwright.offload.trigger.OffloadTrigger", "trigger_kwargs": {"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"answered \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#answered\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}}, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "answered ", "times": 200}, "pool": "jobs", "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://answered/on_worker", "name": "x-job://answered/on_worker", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "answered_on_worker", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#answered", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "stored ", "times": 200}, "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://stored/in_triggerer", "name": "x-job://stored/in_triggerer", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "stored_in_triggerer", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#stored", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "start_from_trigger": true, "start_trigger_args": {"__type": "START_TRIGGER_ARGS", "timeout": 3153600000.0, "next_kwargs": null, "next_method": "dagwright_take_result", "trigger_cls": "dagwright.offload.trigger.OffloadTrigger", "trigger_kwargs": {"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"stored \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#stored\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}}, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "stored ", "times": 200}, "pool": "jobs", "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://stored/on_worker", "name": "x-job://stored/on_worker", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "stored_on_worker", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#stored", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "resuming ", "times": 200}, "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://resuming/in_triggerer", "name": "x-job://resuming/in_triggerer", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "resuming_in_triggerer", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#resuming", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "start_from_trigger": true, "start_trigger_args": {"__type": "START_TRIGGER_ARGS", "timeout": 3153600000.0, "next_kwargs": null, "next_method": "dagwright_take_result", "trigger_cls": "dagwright.offload.trigger.OffloadTrigger", "trigger_kwargs": {"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"resuming \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#resuming\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}}, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"job": "repeat", "data": {"word": "resuming ", "times": 200}, "pool": "jobs", "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "outlets": [{"__var": {"uri": "x-job://resuming/on_worker", "name": "x-job://resuming/on_worker", "extra": {}, "group": "asset"}, "__type": "asset"}], "task_id": "resuming_on_worker", "ui_color": "#d9e8f5", "queue_url": "sqlite:///@HOME@/queues.db#resuming", "task_type": "OffloadOperator", "retry_delay": 300.0, "_task_module": "dagwright.offload.operator", "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_needs_expansion": false, "has_retry_policy": false, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}, {"__var": {"task_id": "mapped", "ui_color": "#d9e8f5", "task_type": "OffloadOperator", "_is_mapped": true, "_task_module": "dagwright.offload.operator", "expand_input": {"type": "dict-of-lists", "value": {"__var": {"data": [{"__var": {"word": "a", "times": 1}, "__type": "dict"}, {"__var": {"word": "b", "times": 2}, "__type": "dict"}]}, "__type": "dict"}}, "partial_kwargs": {"job": "repeat", "inlets": [{"__var": {"uri": "dagwright_offload", "name": "dagwright_offload", "extra": {}, "group": "dagwright"}, "__type": "asset"}], "timeout": {"__var": 3153600000.0, "__type": "timedelta"}, "queue_url": "sqlite:///@HOME@/queues.db#queued", "retry_delay": {"__var": 300.0, "__type": "timedelta"}}, "template_fields": ["job", "data", "queue_url", "aws_conn_id", "group"], "_expand_input_attr": "expand_input", "start_from_trigger": true, "start_trigger_args": {"__type": "START_TRIGGER_ARGS", "timeout": 3153600000.0, "next_kwargs": null, "next_method": "dagwright_take_result", "trigger_cls": "dagwright.offload.trigger.OffloadTrigger", "trigger_kwargs": {"__var": {"order": "{\"format\":1,\"ends_task\":true,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"queue_url\":\"sqlite:///@HOME@/queues.db#queued\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{\"data\":[{\"word\":\"a\",\"times\":1},{\"word\":\"b\",\"times\":2}]}}}"}, "__type": "dict"}}, "_disallow_kwargs_override": false, "template_fields_renderers": {"data": "json"}}, "__type": "operator"}], "dag_id": "jobs", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "UTC", "edge_info": {}, "timetable": {"__var": {}, "__type": "airflow.timetables.simple.NullTimetable"}, "task_group": {"tooltip": "", "children": {"mapped": ["operator", "mapped"], "ended_on_worker": ["operator", "ended_on_worker"], "queued_on_worker": ["operator", "queued_on_worker"], "stored_on_worker": ["operator", "stored_on_worker"], "answered_on_worker": ["operator", "answered_on_worker"], "ended_in_triggerer": ["operator", "ended_in_triggerer"], "resuming_on_worker": ["operator", "resuming_on_worker"], "queued_in_triggerer": ["operator", "queued_in_triggerer"], "stored_in_triggerer": ["operator", "stored_in_triggerer"], "answered_in_triggerer": ["operator", "answered_in_triggerer"], "resuming_in_triggerer": ["operator", "resuming_in_triggerer"]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "max_active_runs": 16, "dag_dependencies": [{"label": "x-job://answered/in_triggerer", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://answered/in_triggerer\", \"uri\": \"x-job://answered/in_triggerer\"}", "dependency_type": "asset"}, {"label": "x-job://answered/on_worker", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://answered/on_worker\", \"uri\": \"x-job://answered/on_worker\"}", "dependency_type": "asset"}, {"label": "x-job://ended/in_triggerer", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://ended/in_triggerer\", \"uri\": \"x-job://ended/in_triggerer\"}", "dependency_type": "asset"}, {"label": "x-job://ended/on_worker", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://ended/on_worker\", \"uri\": \"x-job://ended/on_worker\"}", "dependency_type": "asset"}, {"label": "x-job://queued/in_triggerer", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://queued/in_triggerer\", \"uri\": \"x-job://queued/in_triggerer\"}", "dependency_type": "asset"}, {"label": "x-job://queued/on_worker", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://queued/on_worker\", \"uri\": \"x-job://queued/on_worker\"}", "dependency_type": "asset"}, {"label": "x-job://resuming/in_triggerer", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://resuming/in_triggerer\", \"uri\": \"x-job://resuming/in_triggerer\"}", "dependency_type": "asset"}, {"label": "x-job://resuming/on_worker", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://resuming/on_worker\", \"uri\": \"x-job://resuming/on_worker\"}", "dependency_type": "asset"}, {"label": "x-job://stored/in_triggerer", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://stored/in_triggerer\", \"uri\": \"x-job://stored/in_triggerer\"}", "dependency_type": "asset"}, {"label": "x-job://stored/on_worker", "source": "jobs", "target": "asset", "dependency_id": "{\"name\": \"x-job://stored/on_worker\", \"uri\": \"x-job://stored/on_worker\"}", "dependency_type": "asset"}], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "disable_bundle_versioning": false, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.294356+00', '2027-01-01 10:20:17.294357+00', '80c870393b92aa8f3b20c42538f427c2', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f');
INSERT INTO public.serialized_dag VALUES ('01a2d0c3-b81f-7b53-a3ac-cbefe0f46123', 'days', '{"dag": {"tasks": [{"__var": {"task_id": "load", "ui_color": "#e8f7e4", "_is_empty": true, "task_type": "EmptyOperator", "retry_delay": 300.0, "_task_module": "airflow.providers.standard.operators.empty", "template_fields": [], "_needs_expansion": false, "has_retry_policy": false}, "__type": "operator"}], "dag_id": "days", "params": [], "catchup": false, "fileloc": "@HOME@/dags/load.py", "deadline": null, "timezone": "Europe/Berlin", "edge_info": {}, "timetable": {"__var": {"cron": "0 0 * * *", "ends": 1772924400, "poll": 1.0, "zone": "Europe/Berlin", "paths": ["@HOME@/dags/../landing/days/{{ ds }}.csv"], "rerun": true, "begins": 1772319600, "settle": 0.0, "strict": true, "conn_id": null, "version": 1, "condition": null, "late_after": null, "give_up_after": null, "partition_key": null, "settle_objects": true}, "__type": "dagwright.arrivals.timetable.ArrivalTimetable"}, "task_group": {"tooltip": "", "children": {"load": ["operator", "load"]}, "ui_color": "CornflowerBlue", "_group_id": null, "ui_fgcolor": "#000", "prefix_group_id": true, "upstream_task_ids": [], "group_display_name": "", "upstream_group_ids": [], "downstream_task_ids": [], "downstream_group_ids": []}, "max_active_runs": 16, "dag_dependencies": [], "max_active_tasks": 16, "relative_fileloc": "load.py", "allowed_run_types": null, "_processor_dags_folder": "@HOME@/dags", "disable_bundle_versioning": false, "max_consecutive_failed_dag_runs": 0}, "__version": 3}', NULL, '2027-01-01 10:20:17.29436+00', '2027-01-01 10:20:17.294361+00', '9842ae26ac21b32c7bb47292fae16ce9', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb');
INSERT INTO public.slot_pool VALUES (1, 'default_pool', 128, 'Default pool', false, NULL);
INSERT INTO public.slot_pool VALUES (2, 'jobs', 9, NULL, false, NULL);
INSERT INTO public.slot_pool VALUES (3, 'building', 9, NULL, false, NULL);
INSERT INTO public.slot_pool VALUES (4, 'failed', 9, NULL, false, NULL);
INSERT INTO public.slot_pool VALUES (5, 'reported', 0, NULL, false, NULL);
INSERT INTO public.task_inlet_asset_reference VALUES (1, 'days__arrivals', 'watch', '2027-01-01 10:20:17.168229+00', '2027-01-01 10:20:17.168236+00');
INSERT INTO public.task_inlet_asset_reference VALUES (2, 'hours__arrivals', 'watch', '2027-01-01 10:20:17.170024+00', '2027-01-01 10:20:17.170032+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'answered_on_worker', '2027-01-01 10:20:17.178425+00', '2027-01-01 10:20:17.178434+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'stored_on_worker', '2027-01-01 10:20:17.178435+00', '2027-01-01 10:20:17.178436+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'mapped', '2027-01-01 10:20:17.178436+00', '2027-01-01 10:20:17.178437+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'ended_on_worker', '2027-01-01 10:20:17.178437+00', '2027-01-01 10:20:17.178438+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'resuming_on_worker', '2027-01-01 10:20:17.178438+00', '2027-01-01 10:20:17.178439+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'answered_in_triggerer', '2027-01-01 10:20:17.17844+00', '2027-01-01 10:20:17.17844+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'resuming_in_triggerer', '2027-01-01 10:20:17.178441+00', '2027-01-01 10:20:17.178441+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'queued_in_triggerer', '2027-01-01 10:20:17.178442+00', '2027-01-01 10:20:17.178442+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'ended_in_triggerer', '2027-01-01 10:20:17.178443+00', '2027-01-01 10:20:17.178443+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'queued_on_worker', '2027-01-01 10:20:17.178444+00', '2027-01-01 10:20:17.178445+00');
INSERT INTO public.task_inlet_asset_reference VALUES (6, 'jobs', 'stored_in_triggerer', '2027-01-01 10:20:17.178445+00', '2027-01-01 10:20:17.178446+00');
INSERT INTO public.task_instance VALUES ('01a2d0c3-c3d4-7f4f-8b61-c6b2e28efde8', 'w.last', 'building', 'r', -1, NULL, NULL, NULL, NULL, 0, 0, '', 'airflow', 'building', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:20.306484+00', NULL, '{"__var": {"traceparent": "00-6f2fb5d454958812a32107df62bd89de-0120ea6e03fddf08-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'w.last', '01a2d0c3-b80a-75ed-887c-2f9975522125', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c44c-7a7c-a54b-2ad3fa3bd4af', 'w.middle', 'reported', 'r', -1, NULL, NULL, NULL, NULL, 0, 0, '', 'airflow', 'reported', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:20.424836+00', NULL, '{"__var": {"traceparent": "00-bd74927ab2f8d5e80ba942137dff5912-1f3d30f915cac104-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'w.middle', '01a2d0c3-b80d-79de-8513-0e6c2dd77aeb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c44d-7842-bbfd-8ffeb264dcf8', 'w.last', 'reported', 'r', -1, NULL, NULL, NULL, NULL, 0, 0, '', 'airflow', 'reported', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:20.42484+00', NULL, '{"__var": {"traceparent": "00-bd74927ab2f8d5e80ba942137dff5912-1f3d30f915cac104-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'w.last', '01a2d0c3-b80d-79de-8513-0e6c2dd77aeb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c3d3-7068-adf2-138cf2aeb8af', 'w.middle', 'building', 'r', -1, '2027-01-01 10:20:42.620545+00', NULL, NULL, 'deferred', 1, 0, 'Linux', 'airflow', 'building', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', '2027-01-01 10:20:37.610178+00', '2027-01-01 10:20:37.570382+00', 3, '2027-01-01 10:20:42.666011+00', 4906, NULL, '\x80057d942e', '2027-01-01 10:20:42.89332+00', NULL, '{"__var": {"traceparent": "00-6f2fb5d454958812a32107df62bd89de-0120ea6e03fddf08-00"}, "__type": "dict"}', 'not_started', NULL, 15, NULL, 'dagwright_resume', '{}', 'w.middle', '01a2d0c3-b80a-75ed-887c-2f9975522125', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c412-7f51-acad-e757c87bc3e5', 'w.middle', 'failed', 'r', -1, '2027-01-01 10:20:42.997227+00', '2027-01-01 10:20:43.192829+00', 0.195602, 'failed', 1, 0, 'Linux', 'airflow', 'failed', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', '2027-01-01 10:20:37.610178+00', '2027-01-01 10:20:37.580739+00', 3, '2027-01-01 10:20:43.022806+00', 4907, NULL, '\x80057d942e', '2027-01-01 10:20:43.206114+00', NULL, '{"__var": {"traceparent": "00-fd9a44a108310bb2c308472ce69281ea-c579851fe5ea7267-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'w.middle', '01a2d0c3-b80b-7f18-84bc-cd8fb86eb058', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c413-78f6-b1b7-e0affe8b3bbb', 'w.last', 'failed', 'r', -1, '2027-01-01 10:20:44.128725+00', '2027-01-01 10:20:44.128725+00', 0, 'upstream_failed', 0, 0, '', 'airflow', 'failed', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:44.132279+00', NULL, '{"__var": {"traceparent": "00-fd9a44a108310bb2c308472ce69281ea-c579851fe5ea7267-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'w.last', '01a2d0c3-b80b-7f18-84bc-cd8fb86eb058', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c368-719a-800f-6af8e71f097e', 'answered_in_triggerer', 'jobs', 'r', -1, '2027-01-01 10:20:22.71997+00', NULL, NULL, 'deferred', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:22.722426+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 1, '2126-12-08 10:20:22.709618+00', 'dagwright_take_result', '{}', 'answered_in_triggerer', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c36e-743c-b8af-9fb91ae02dad', 'mapped', 'jobs', 'r', 0, '2027-01-01 10:20:22.726266+00', NULL, NULL, 'deferred', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:22.727682+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 3, '2126-12-08 10:20:22.72363+00', 'dagwright_take_result', '{}', 'mapped', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c36f-7904-8a5a-dcd5d7362464', 'mapped', 'jobs', 'r', 1, '2027-01-01 10:20:22.729917+00', NULL, NULL, 'deferred', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:22.731941+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 4, '2126-12-08 10:20:22.726304+00', 'dagwright_take_result', '{}', 'mapped', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c366-70ae-81ff-7d7294815d7f', 'queued_in_triggerer', 'jobs', 'r', -1, '2027-01-01 10:20:22.732673+00', NULL, NULL, 'deferred', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:22.733882+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 5, '2126-12-08 10:20:22.729956+00', 'dagwright_take_result', '{}', 'queued_in_triggerer', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-cccd-7bb1-949a-5fc5e5c3e0b5', 'keep_state', 'days__arrivals', 'scheduled__2027-01-01T10:20:17.098000+00:00', -1, '2027-01-01 10:20:33.993813+00', '2027-01-01 10:20:34.655986+00', 0.662173, 'success', 1, 2, 'Linux', 'airflow', 'default_pool', 1, 'default', 1000, 'KeepState', 'KeepState', '2027-01-01 10:20:23.193148+00', '2027-01-01 10:20:22.681559+00', 3, '2027-01-01 10:20:34.140407+00', 4842, NULL, '\x80057d942e', '2027-01-01 10:20:34.798147+00', NULL, '{"__var": {"traceparent": "00-a8ea3d2ce138e70b50ea0a8f9eb7449e-bf5dba9049b47a45-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'keep_state', '01a2d0c3-b808-7dcd-89a0-941b2832f01a', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-ccbc-7202-9055-d1ce5061877c', 'keep_state', 'hours__arrivals', 'scheduled__2027-01-01T10:20:17.108047+00:00', -1, '2027-01-01 10:20:34.924061+00', '2027-01-01 10:20:35.375511+00', 0.45145, 'success', 1, 2, 'Linux', 'airflow', 'default_pool', 1, 'default', 1000, 'KeepState', 'KeepState', '2027-01-01 10:20:23.193148+00', '2027-01-01 10:20:22.69051+00', 3, '2027-01-01 10:20:35.040286+00', 4844, NULL, '\x80057d942e', '2027-01-01 10:20:35.427088+00', NULL, '{"__var": {"traceparent": "00-1893884a6b20fe185d3777d68c110309-223d72941a75f498-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'keep_state', '01a2d0c3-b809-70fd-8db4-7d0bf56e8855', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-cccc-74ff-986b-e3b3df5f2f17', 'watch', 'days__arrivals', 'scheduled__2027-01-01T10:20:17.098000+00:00', -1, '2027-01-01 10:20:23.299526+00', NULL, NULL, 'deferred', 1, 30, 'Linux', 'airflow', 'default_pool', 1, 'default', 1000, 'ArrivalController', 'ArrivalController', '2027-01-01 10:20:34.288658+00', '2027-01-01 10:20:34.030323+00', 3, '2027-01-01 10:20:42.570968+00', 4905, NULL, '\x80057d942e', '2027-01-01 10:20:42.978565+00', NULL, '{"__var": {"traceparent": "00-a8ea3d2ce138e70b50ea0a8f9eb7449e-bf5dba9049b47a45-00"}, "__type": "dict"}', 'not_started', NULL, 16, NULL, 'dagwright_wake', '{}', 'watch', '01a2d0c3-b808-7dcd-89a0-941b2832f01a', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c44b-79fe-ad86-badd7454dcfa', 'w.first', 'reported', 'r', -1, NULL, NULL, NULL, 'scheduled', 1, 0, '', 'airflow', 'reported', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', NULL, '2027-01-01 10:20:22.78338+00', NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:22.783671+00', NULL, '{"__var": {"traceparent": "00-bd74927ab2f8d5e80ba942137dff5912-1f3d30f915cac104-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'w.first', '01a2d0c3-b80d-79de-8513-0e6c2dd77aeb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-dff0-7fba-892f-b129ae5cc8b9', 'load', 'days', 'arrival__2026-03-01', -1, '2027-01-01 10:20:28.396744+00', '2027-01-01 10:20:28.396748+00', 0, 'success', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'EmptyOperator', 'EmptyOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:28.397738+00', NULL, '{"__var": {"traceparent": "00-f1a15ffadbd7579c76d32b14e693deec-76f7a8ff93941886-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'load', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-e020-79ff-b410-71c8e39f74d4', 'load', 'days', 'arrival__2026-03-02', -1, '2027-01-01 10:20:28.419131+00', '2027-01-01 10:20:28.419135+00', 0, 'success', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'EmptyOperator', 'EmptyOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:28.423789+00', NULL, '{"__var": {"traceparent": "00-209e0334503c8be6604e43d686e89245-4556268d0e20ab2f-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'load', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-f805-7389-8f0d-639d965b1d6f', 'load', 'hours', 'arrival__2026-03-01T01:00+01:00', -1, '2027-01-01 10:20:33.862546+00', '2027-01-01 10:20:33.862553+00', 0, 'success', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'EmptyOperator', 'EmptyOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:33.863079+00', NULL, '{"__var": {"traceparent": "00-5d149b1f7600cef924fe79b7f33330c7-c64d515163fb05aa-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'load', '01a2d0c3-b80c-73da-bc52-3dc7ad0ebc2f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c3d2-7c96-b6ef-4b88db375d09', 'w.first', 'building', 'r', -1, '2027-01-01 10:20:36.059006+00', '2027-01-01 10:20:36.91562+00', 0.856614, 'success', 1, 0, 'Linux', 'airflow', 'building', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', '2027-01-01 10:20:23.470791+00', '2027-01-01 10:20:22.756999+00', 3, '2027-01-01 10:20:36.25774+00', 4885, NULL, '\x80057d942e', '2027-01-01 10:20:36.948543+00', NULL, '{"__var": {"traceparent": "00-6f2fb5d454958812a32107df62bd89de-0120ea6e03fddf08-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'w.first', '01a2d0c3-b80a-75ed-887c-2f9975522125', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c44e-747e-bd27-896298c54c77', 'w.dbt_build', 'reported', 'r', -1, '2027-01-01 10:20:23.109612+00', '2027-01-01 10:20:37.00295+00', 13.893338, 'success', 1, 1, 'Linux', 'airflow', 'default_pool', 1, 'default', 1003, 'DbtBuildOperator', 'DbtBuildOperator', '2027-01-01 10:20:22.821266+00', '2027-01-01 10:20:22.78338+00', 3, '2027-01-01 10:20:32.093996+00', 4793, NULL, '\x80057d942e', '2027-01-01 10:20:37.033944+00', NULL, '{"__var": {"traceparent": "00-bd74927ab2f8d5e80ba942137dff5912-1f3d30f915cac104-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'w.dbt_build', '01a2d0c3-b80d-79de-8513-0e6c2dd77aeb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c3d5-77a5-a6d7-858b147f66c5', 'w.dbt_build', 'building', 'r', -1, '2027-01-01 10:20:23.349311+00', NULL, NULL, 'running', 1, 1, 'Linux', 'airflow', 'default_pool', 1, 'default', 1003, 'DbtBuildOperator', 'DbtBuildOperator', '2027-01-01 10:20:22.821266+00', '2027-01-01 10:20:22.756999+00', 3, '2027-01-01 10:20:50.868016+00', 4796, NULL, '\x80057d942e', '2027-01-01 10:20:50.86889+00', NULL, '{"__var": {"traceparent": "00-6f2fb5d454958812a32107df62bd89de-0120ea6e03fddf08-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'w.dbt_build', '01a2d0c3-b80a-75ed-887c-2f9975522125', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c414-75a9-8096-fe1552e7eb38', 'w.dbt_build', 'failed', 'r', -1, '2027-01-01 10:20:23.343346+00', '2027-01-01 10:20:37.048387+00', 13.705041, 'success', 1, 1, 'Linux', 'airflow', 'default_pool', 1, 'default', 1003, 'DbtBuildOperator', 'DbtBuildOperator', '2027-01-01 10:20:22.821266+00', '2027-01-01 10:20:22.774142+00', 3, '2027-01-01 10:20:32.134707+00', 4795, NULL, '\x80057d942e', '2027-01-01 10:20:37.070099+00', NULL, '{"__var": {"traceparent": "00-fd9a44a108310bb2c308472ce69281ea-c579851fe5ea7267-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'w.dbt_build', '01a2d0c3-b80b-7f18-84bc-cd8fb86eb058', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c367-7efc-b77c-dc0c0f5d7c33', 'queued_on_worker', 'jobs', 'r', -1, '2027-01-01 10:20:37.4382+00', NULL, NULL, 'deferred', 1, 0, 'Linux', 'airflow', 'jobs', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', '2027-01-01 10:20:23.470791+00', '2027-01-01 10:20:22.741965+00', 3, '2027-01-01 10:20:37.462871+00', 4892, NULL, '\x80057d942e', '2027-01-01 10:20:37.593969+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 11, '2126-12-08 10:20:37.59233+00', 'dagwright_take_result', '{}', 'queued_on_worker', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c369-7fc3-9d6c-c78792eb9f19', 'answered_on_worker', 'jobs', 'r', -1, '2027-01-01 10:20:42.021201+00', NULL, NULL, 'deferred', 1, 0, 'Linux', 'airflow', 'jobs', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', '2027-01-01 10:20:23.470791+00', '2027-01-01 10:20:22.741965+00', 3, '2027-01-01 10:20:42.054352+00', 4901, NULL, '\x80057d942e', '2027-01-01 10:20:42.210657+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 12, '2126-12-08 10:20:42.20848+00', 'dagwright_take_result', '{}', 'answered_on_worker', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c4-1c11-75ed-8573-56f11c57b27b', 'load', 'days', 'arrival__2026-03-01__again_1', -1, '2027-01-01 10:20:43.906314+00', '2027-01-01 10:20:43.906317+00', 0, 'success', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'EmptyOperator', 'EmptyOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:43.906716+00', NULL, '{"__var": {"traceparent": "00-04488c1f39c2fc9203c3cb6b78ef61c3-544c0eb3c2a39436-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'load', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c4-1be6-7993-9353-520bbf295ba3', 'load', 'days', 'arrival__2026-03-04', -1, '2027-01-01 10:20:44.097677+00', '2027-01-01 10:20:44.09768+00', 0, 'success', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'EmptyOperator', 'EmptyOperator', NULL, NULL, NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:44.098351+00', NULL, '{"__var": {"traceparent": "00-c6273675f6018e7193af940fd17de676-c21223079092ccfa-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, NULL, 'load', '01a2d0c3-b80f-7f22-800d-abd5ca92cafb', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c364-71f4-889e-cae421d4ba65', 'ended_in_triggerer', 'jobs', 'r', -1, '2027-01-01 10:20:22.723543+00', '2027-01-01 10:20:46.679021+00', 23.955478, 'success', 1, 0, 'Linux', 'airflow', 'default_pool', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', '2027-01-01 10:20:46.424279+00', '2027-01-01 10:20:46.047603+00', 3, '2027-01-01 10:20:46.482539+00', 4934, NULL, '\x80057d942e', '2027-01-01 10:20:46.703978+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, NULL, '2126-12-08 10:20:22.720016+00', NULL, 'null', 'ended_in_triggerer', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c365-7748-a29e-489a49416647', 'ended_on_worker', 'jobs', 'r', -1, '2027-01-01 10:20:35.46931+00', '2027-01-01 10:20:47.685998+00', 12.216688, 'success', 1, 0, 'Linux', 'airflow', 'jobs', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', '2027-01-01 10:20:46.424279+00', '2027-01-01 10:20:46.057918+00', 3, '2027-01-01 10:20:47.369676+00', 4937, NULL, '\x80057d942e', '2027-01-01 10:20:47.702637+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, NULL, '2126-12-08 10:20:35.980661+00', NULL, 'null', 'ended_on_worker', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c4-2f14-797b-aa27-d1d41e340edb', 'w.first', 'failed', 'r', -1, '2027-01-01 10:20:48.979408+00', '2027-01-01 10:20:53.128618+00', 4.14921, 'success', 2, 1, 'Linux', 'airflow', 'failed', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', '2027-01-01 10:20:48.947416+00', '2027-01-01 10:20:48.803744+00', 3, '2027-01-01 10:20:49.164857+00', 4944, NULL, '\x80057d942e', '2027-01-01 10:20:53.146521+00', NULL, '{"__var": {"traceparent": "00-ed09a34ce216b48bbf1bc763a9373881-8f9e1eab01bdb4a3-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'w.first', '01a2d0c3-b80b-7f18-84bc-cd8fb86eb058', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-ccbb-72c7-b7c5-892b1c27aa8b', 'watch', 'hours__arrivals', 'scheduled__2027-01-01T10:20:17.108047+00:00', -1, '2027-01-01 10:20:32.909611+00', NULL, NULL, 'scheduled', 1, 30, 'Linux', 'airflow', 'default_pool', 1, 'default', 1000, 'ArrivalController', 'ArrivalController', '2027-01-01 10:20:23.193148+00', '2027-01-01 10:20:55.113781+00', 3, '2027-01-01 10:20:33.037277+00', 4834, NULL, '\x80057d942e', '2027-01-01 10:20:55.114476+00', NULL, '{"__var": {"traceparent": "00-1893884a6b20fe185d3777d68c110309-223d72941a75f498-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, 'dagwright_wake', '{"event": {"began": 1798798833.4286258, "memory": {"seen": [], "notes": {"kept": [], "turns": {"open": 0, "replays": 0}, "ask_first": [1772330400], "asking_turns": {"open": 0, "replays": 0}}}, "edition": "settings_f5aa26eda6f2"}}', 'watch', '01a2d0c3-b809-70fd-8db4-7d0bf56e8855', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c36c-7e93-a683-e4831482c5bd', 'resuming_in_triggerer', 'jobs', 'r', -1, '2027-01-01 10:20:22.734923+00', NULL, NULL, 'scheduled', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', NULL, '2027-01-01 10:20:57.157617+00', NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:57.158085+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, NULL, '2126-12-08 10:20:22.732708+00', 'dagwright_take_result', '{"event": "{\"format\":1,\"outcome\":\"answered\",\"name\":\"repeat\",\"text\":\"{\\\"taskId\\\":\\\"repeat\\\",\\\"jobId\\\":\\\"95fa3874-120f-480a-b991-2badc6c8028f\\\",\\\"data\\\":\\\"resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming \\\",\\\"metadata\\\":{\\\"status\\\":200,\\\"error\\\":null}}\"}"}', 'resuming_in_triggerer', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c36d-7c5c-b82f-4926708c16a3', 'resuming_on_worker', 'jobs', 'r', -1, '2027-01-01 10:20:42.311132+00', NULL, NULL, 'scheduled', 1, 0, 'Linux', 'airflow', 'jobs', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', '2027-01-01 10:20:23.541174+00', '2027-01-01 10:20:57.187907+00', 3, '2027-01-01 10:20:42.345642+00', 4904, NULL, '\x80057d942e', '2027-01-01 10:20:57.188375+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, NULL, '2126-12-08 10:20:42.470476+00', 'dagwright_take_result', '{"event": "{\"format\":1,\"outcome\":\"answered\",\"name\":\"repeat\",\"text\":\"{\\\"taskId\\\":\\\"repeat\\\",\\\"jobId\\\":\\\"b96b0146-aea8-4214-a417-efaef8d1b253\\\",\\\"data\\\":\\\"resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming resuming \\\",\\\"metadata\\\":{\\\"status\\\":200,\\\"error\\\":null}}\"}"}', 'resuming_on_worker', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c36a-74a8-a4ba-a81fee3162ed', 'stored_in_triggerer', 'jobs', 'r', -1, '2027-01-01 10:20:22.741564+00', NULL, NULL, 'deferred', 1, 0, '', 'airflow', 'default_pool', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', NULL, '2027-01-01 10:20:56.155115+00', NULL, NULL, NULL, NULL, '\x80057d942e', '2027-01-01 10:20:56.155779+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 7, '2126-12-08 10:20:22.734948+00', 'dagwright_take_result', '{}', 'stored_in_triggerer', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance VALUES ('01a2d0c3-c36b-71f4-8a27-a995093e126d', 'stored_on_worker', 'jobs', 'r', -1, '2027-01-01 10:20:42.125936+00', NULL, NULL, 'deferred', 1, 0, 'Linux', 'airflow', 'jobs', 1, 'default', 1, 'OffloadOperator', 'OffloadOperator', '2027-01-01 10:20:23.541174+00', '2027-01-01 10:20:56.164613+00', 3, '2027-01-01 10:20:42.164878+00', 4902, NULL, '\x80057d942e', '2027-01-01 10:20:56.165021+00', NULL, '{"__var": {"traceparent": "00-0589f4b88d2d2758a10372a421550adb-51fbd200dad552a7-00"}, "__type": "dict"}', 'not_started', NULL, 13, '2126-12-08 10:20:42.289007+00', 'dagwright_take_result', '{}', 'stored_on_worker', '01a2d0c3-b80e-78d9-9f8c-a1f56178b14f', NULL, NULL);
INSERT INTO public.task_instance_history VALUES ('01a2d0c3-c411-740f-a1a4-6e256d8e8541', 'w.first', 'failed', 'r', -1, 1, '2027-01-01 10:20:37.092389+00', '2027-01-01 10:20:37.381931+00', 0.289542, 'success', 0, 'Linux', 'root', 'failed', 1, 'default', 1, 'DbtNodeOperator', 'DbtNodeOperator', '2027-01-01 10:20:23.470791+00', '2027-01-01 10:20:22.774142+00', 3, 4887, NULL, '\x80057d942e', '2027-01-01 10:20:37.398274+00', NULL, '{"__var": {"traceparent": "00-fd9a44a108310bb2c308472ce69281ea-c579851fe5ea7267-00"}, "__type": "dict"}', 'not_started', NULL, NULL, NULL, NULL, 'null', 'w.first', '01a2d0c3-b80b-7f18-84bc-cd8fb86eb058', NULL, NULL);
INSERT INTO public.task_outlet_asset_reference VALUES (3, 'building', 'w.first', 'null', true, '2027-01-01 10:20:17.185226+00', '2027-01-01 10:20:17.185235+00');
INSERT INTO public.task_outlet_asset_reference VALUES (4, 'building', 'w.middle', 'null', true, '2027-01-01 10:20:17.185236+00', '2027-01-01 10:20:17.185236+00');
INSERT INTO public.task_outlet_asset_reference VALUES (5, 'building', 'w.last', 'null', true, '2027-01-01 10:20:17.185237+00', '2027-01-01 10:20:17.185237+00');
INSERT INTO public.task_outlet_asset_reference VALUES (3, 'failed', 'w.first', 'null', true, '2027-01-01 10:20:17.18671+00', '2027-01-01 10:20:17.186715+00');
INSERT INTO public.task_outlet_asset_reference VALUES (4, 'failed', 'w.middle', 'null', true, '2027-01-01 10:20:17.186716+00', '2027-01-01 10:20:17.186717+00');
INSERT INTO public.task_outlet_asset_reference VALUES (5, 'failed', 'w.last', 'null', true, '2027-01-01 10:20:17.186718+00', '2027-01-01 10:20:17.186718+00');
INSERT INTO public.task_outlet_asset_reference VALUES (3, 'reported', 'w.first', 'null', true, '2027-01-01 10:20:17.18749+00', '2027-01-01 10:20:17.187493+00');
INSERT INTO public.task_outlet_asset_reference VALUES (4, 'reported', 'w.middle', 'null', true, '2027-01-01 10:20:17.187494+00', '2027-01-01 10:20:17.187495+00');
INSERT INTO public.task_outlet_asset_reference VALUES (5, 'reported', 'w.last', 'null', true, '2027-01-01 10:20:17.187495+00', '2027-01-01 10:20:17.187496+00');
INSERT INTO public.task_outlet_asset_reference VALUES (7, 'jobs', 'ended_in_triggerer', 'null', true, '2027-01-01 10:20:17.188131+00', '2027-01-01 10:20:17.188133+00');
INSERT INTO public.task_outlet_asset_reference VALUES (8, 'jobs', 'ended_on_worker', 'null', true, '2027-01-01 10:20:17.188134+00', '2027-01-01 10:20:17.188135+00');
INSERT INTO public.task_outlet_asset_reference VALUES (9, 'jobs', 'queued_in_triggerer', 'null', true, '2027-01-01 10:20:17.188135+00', '2027-01-01 10:20:17.188136+00');
INSERT INTO public.task_outlet_asset_reference VALUES (10, 'jobs', 'queued_on_worker', 'null', true, '2027-01-01 10:20:17.188137+00', '2027-01-01 10:20:17.188137+00');
INSERT INTO public.task_outlet_asset_reference VALUES (11, 'jobs', 'answered_in_triggerer', 'null', true, '2027-01-01 10:20:17.188138+00', '2027-01-01 10:20:17.188138+00');
INSERT INTO public.task_outlet_asset_reference VALUES (12, 'jobs', 'answered_on_worker', 'null', true, '2027-01-01 10:20:17.188139+00', '2027-01-01 10:20:17.188139+00');
INSERT INTO public.task_outlet_asset_reference VALUES (13, 'jobs', 'stored_in_triggerer', 'null', true, '2027-01-01 10:20:17.18814+00', '2027-01-01 10:20:17.188141+00');
INSERT INTO public.task_outlet_asset_reference VALUES (14, 'jobs', 'stored_on_worker', 'null', true, '2027-01-01 10:20:17.188141+00', '2027-01-01 10:20:17.188142+00');
INSERT INTO public.task_outlet_asset_reference VALUES (15, 'jobs', 'resuming_in_triggerer', 'null', true, '2027-01-01 10:20:17.188142+00', '2027-01-01 10:20:17.188143+00');
INSERT INTO public.task_outlet_asset_reference VALUES (16, 'jobs', 'resuming_on_worker', 'null', true, '2027-01-01 10:20:17.188144+00', '2027-01-01 10:20:17.188144+00');
INSERT INTO public.task_state_store VALUES (2, 2, 'w.dbt_build', -1, 'dbt_built.0', 'building', 'r', '{"format": 1, "build": "1.0", "tasks": ["w.first"]}', '2027-01-01 10:20:35.676819+00', '2027-01-31 10:20:35.613705+00');
INSERT INTO public.task_state_store VALUES (3, 3, 'w.dbt_build', -1, 'dbt_built.0', 'failed', 'r', '{"format": 1, "build": "1.0", "tasks": ["w.first"]}', '2027-01-01 10:20:36.179594+00', '2027-01-31 10:20:36.115936+00');
INSERT INTO public.task_state_store VALUES (1, 4, 'w.dbt_build', -1, 'dbt_built.0', 'reported', 'r', '{"format": 1, "build": "1.0", "tasks": ["w.first", "w.last", "w.middle"]}', '2027-01-01 10:20:36.37335+00', '2027-01-31 10:20:36.314049+00');
INSERT INTO public.task_state_store VALUES (5, 2, 'w.first', -1, 'dbt_report_taken', 'building', 'r', '{"format": 1, "id": "1.0:passed"}', '2027-01-01 10:20:36.871576+00', '2027-01-31 10:20:36.851844+00');
INSERT INTO public.task_state_store VALUES (6, 3, 'w.first', -1, 'dbt_report_taken', 'failed', 'r', '{"format": 1, "id": "1.0:passed"}', '2027-01-01 10:20:37.3651+00', '2027-01-31 10:20:37.356405+00');
INSERT INTO public.task_state_store VALUES (7, 3, 'w.middle', -1, 'dbt_report_taken', 'failed', 'r', '{"format": 1, "id": "1.0:failed"}', '2027-01-01 10:20:43.164288+00', '2027-01-31 10:20:43.155348+00');
INSERT INTO public.trigger VALUES (1, 'dagwright.offload.trigger.OffloadTrigger', '{"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"answered \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#answered\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}', '2027-01-01 10:20:22.712885+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (3, 'dagwright.offload.trigger.OffloadTrigger', '{"__var": {"order": "{\"format\":1,\"ends_task\":true,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"queue_url\":\"sqlite:///@HOME@/queues.db#queued\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{\"data\":[{\"word\":\"a\",\"times\":1},{\"word\":\"b\",\"times\":2}]}}}"}, "__type": "dict"}', '2027-01-01 10:20:22.723819+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (4, 'dagwright.offload.trigger.OffloadTrigger', '{"__var": {"order": "{\"format\":1,\"ends_task\":true,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"queue_url\":\"sqlite:///@HOME@/queues.db#queued\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{\"data\":[{\"word\":\"a\",\"times\":1},{\"word\":\"b\",\"times\":2}]}}}"}, "__type": "dict"}', '2027-01-01 10:20:22.726524+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (5, 'dagwright.offload.trigger.OffloadTrigger', '{"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"queued \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#queued\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}', '2027-01-01 10:20:22.730158+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (11, 'dagwright.offload.trigger.OffloadTrigger', '{"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":{\"owner\":[\"01a2d0c3-c367-7efc-b77c-dc0c0f5d7c33\",\"jobs\",\"r\",\"queued_on_worker\",-1,1],\"name\":\"repeat\",\"body\":\"{\\\"word\\\":\\\"queued \\\",\\\"times\\\":200}\",\"preview\":\"{\\\"word\\\":\\\"queued \\\",\\\"times\\\":200}\",\"deadline\":4952398837.581756,\"queue_url\":\"sqlite:///@HOME@/queues.db#queued\",\"aws_conn_id\":null,\"group\":null},\"plan\":null}"}', '2027-01-01 10:20:37.592608+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (12, 'dagwright.offload.trigger.OffloadTrigger', '{"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":{\"owner\":[\"01a2d0c3-c369-7fc3-9d6c-c78792eb9f19\",\"jobs\",\"r\",\"answered_on_worker\",-1,1],\"name\":\"repeat\",\"body\":\"{\\\"word\\\":\\\"answered \\\",\\\"times\\\":200}\",\"preview\":\"{\\\"word\\\":\\\"answered \\\",\\\"times\\\":200}\",\"deadline\":4952398842.19384,\"queue_url\":\"sqlite:///@HOME@/queues.db#answered\",\"aws_conn_id\":null,\"group\":null},\"plan\":null}"}', '2027-01-01 10:20:42.208722+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (15, 'dagwright.dbt.trigger.DbtReportTrigger', '{"dag_id": "building", "run_id": "r", "builder": "w.dbt_build", "waiter": "w.middle", "seen": null}', '2027-01-01 10:20:42.890299+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (16, 'dagwright.arrivals.trigger.ArrivalTrigger', '{"orders": "{\"version\": 1, \"target\": \"days\", \"run_id\": \"scheduled__2027-01-01T10:20:17.098000+00:00\", \"rules\": {\"version\": 1, \"cron\": \"0 0 * * *\", \"zone\": \"Europe/Berlin\", \"begins\": 1772319600, \"ends\": 1772924400, \"paths\": [\"@HOME@/dags/../landing/days/{{ ds }}.csv\"], \"conn_id\": null, \"condition\": null, \"strict\": true, \"give_up_after\": null, \"late_after\": null, \"settle\": 0.0, \"settle_objects\": true, \"rerun\": true, \"poll\": 1.0, \"partition_key\": null}, \"folder\": \"@HOME@/dags\", \"condition\": null, \"rest\": null, \"paused_since\": null, \"first_look\": 1798798843.9692578, \"active\": [], \"trouble\": [false, false], \"disagreed\": false, \"false_edit\": false, \"carried\": {\"began\": 1798798827.2770813, \"edition\": \"settings_1f1b2bcb56bd\"}, \"memory\": {\"seen\": [], \"notes\": {\"turns\": {\"changes\": 0, \"replays\": 0}, \"asking_turns\": {\"replays\": 0}, \"ask_first\": [], \"kept\": []}}}"}', '2027-01-01 10:20:42.977173+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (13, 'dagwright.offload.trigger.OffloadTrigger', '{"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":{\"owner\":[\"01a2d0c3-c36b-71f4-8a27-a995093e126d\",\"jobs\",\"r\",\"stored_on_worker\",-1,1],\"name\":\"repeat\",\"body\":\"{\\\"word\\\":\\\"stored \\\",\\\"times\\\":200}\",\"preview\":\"{\\\"word\\\":\\\"stored \\\",\\\"times\\\":200}\",\"deadline\":4952398842.279868,\"queue_url\":\"sqlite:///@HOME@/queues.db#stored\",\"aws_conn_id\":null,\"group\":null},\"plan\":null}"}', '2027-01-01 10:20:42.289227+00', 2, NULL, NULL);
INSERT INTO public.trigger VALUES (7, 'dagwright.offload.trigger.OffloadTrigger', '{"__var": {"order": "{\"format\":1,\"ends_task\":false,\"pushes_result\":true,\"job\":null,\"plan\":{\"fixed\":{\"job\":\"repeat\",\"data\":{\"word\":\"stored \",\"times\":200},\"queue_url\":\"sqlite:///@HOME@/queues.db#stored\",\"aws_conn_id\":null,\"group\":null},\"expanded\":{}}}"}, "__type": "dict"}', '2027-01-01 10:20:22.735089+00', 2, NULL, NULL);
INSERT INTO public.xcom VALUES (4, 'w.dbt_build', -1, 'dbt_report.w.first', false, 'reported', 'r', '{"id": "1.0:passed", "clears": 0, "format": 1, "results": [{"rows": 1, "lines": [["info", "1 of 3 START sql table model reported.first .................................... [RUN]"], ["info", "1 of 3 OK created sql table model reported.first ............................... [SELECT 1 in 0.22s]"]], "status": "success", "message": "SELECT 1", "seconds": 0.221, "unique_id": "model.shop.first", "compiled_sql": "select 1 as id"}]}', '2027-01-01 10:20:35.693532+00');
INSERT INTO public.xcom VALUES (2, 'w.dbt_build', -1, 'dbt_report.w.first', false, 'building', 'r', '{"id": "1.0:passed", "clears": 0, "format": 1, "results": [{"rows": 1, "lines": [["info", "1 of 3 START sql table model building.first .................................... [RUN]"], ["info", "1 of 3 OK created sql table model building.first ............................... [SELECT 1 in 0.33s]"]], "status": "success", "message": "SELECT 1", "seconds": 0.329, "unique_id": "model.shop.first", "compiled_sql": "select 1 as id"}]}', '2027-01-01 10:20:35.743877+00');
INSERT INTO public.xcom VALUES (2, 'w.dbt_build', -1, 'dbt_progress', false, 'building', 'r', '{"sent": 1, "build": "1.0", "error": "", "clears": 0, "format": 1, "latest": ["w.first"], "attempt": 1}', '2027-01-01 10:20:35.807924+00');
INSERT INTO public.xcom VALUES (3, 'w.dbt_build', -1, 'dbt_report.w.first', false, 'failed', 'r', '{"id": "1.0:passed", "clears": 0, "format": 1, "results": [{"rows": 1, "lines": [["info", "1 of 3 START sql table model failed.first ...................................... [RUN]"], ["info", "1 of 3 OK created sql table model failed.first ................................. [SELECT 1 in 0.35s]"]], "status": "success", "message": "SELECT 1", "seconds": 0.351, "unique_id": "model.shop.first", "compiled_sql": "select 1 as id"}]}', '2027-01-01 10:20:36.231098+00');
INSERT INTO public.xcom VALUES (3, 'w.dbt_build', -1, 'dbt_report.w.middle', false, 'failed', 'r', '{"id": "1.0:failed", "clears": 0, "format": 1, "results": [{"rows": null, "lines": [["info", "2 of 3 START sql table model failed.middle ..................................... [RUN]"], ["error", "2 of 3 ERROR creating sql table model failed.middle ............................ [ERROR in 0.05s]"]], "status": "error", "message": "Database Error in model middle (models/middle.sql)\n  division by zero\n  compiled code at target/run/shop/models/middle.sql", "seconds": 0.049, "unique_id": "model.shop.middle", "compiled_sql": "-- Waits while its scene''s lock is held, and fails while its scene is listed as broken.\nselect\n    id,\n    pg_advisory_xact_lock(hashtext(''failed''))::text as waited,\n    1 / (select 1 - count(*) from scene.broken where scene = ''failed'') as lucky\nfrom \"db0\".\"failed\".\"first\""}]}', '2027-01-01 10:20:36.300782+00');
INSERT INTO public.xcom VALUES (3, 'w.dbt_build', -1, 'dbt_progress', false, 'failed', 'r', '{"sent": 2, "build": "1.0", "error": "", "clears": 0, "format": 1, "latest": ["w.first", "w.middle"], "attempt": 1}', '2027-01-01 10:20:36.376786+00');
INSERT INTO public.xcom VALUES (4, 'w.dbt_build', -1, 'dbt_report.w.middle', false, 'reported', 'r', '{"id": "1.0:passed", "clears": 0, "format": 1, "results": [{"rows": 1, "lines": [["info", "2 of 3 START sql table model reported.middle ................................... [RUN]"], ["info", "2 of 3 OK created sql table model reported.middle .............................. [SELECT 1 in 0.08s]"]], "status": "success", "message": "SELECT 1", "seconds": 0.077, "unique_id": "model.shop.middle", "compiled_sql": "-- Waits while its scene''s lock is held, and fails while its scene is listed as broken.\nselect\n    id,\n    pg_advisory_xact_lock(hashtext(''reported''))::text as waited,\n    1 / (select 1 - count(*) from scene.broken where scene = ''reported'') as lucky\nfrom \"db0\".\"reported\".\"first\""}]}', '2027-01-01 10:20:36.440226+00');
INSERT INTO public.xcom VALUES (4, 'w.dbt_build', -1, 'dbt_report.w.last', false, 'reported', 'r', '{"id": "1.0:passed", "clears": 0, "format": 1, "results": [{"rows": 1, "lines": [["info", "3 of 3 START sql table model reported.last ..................................... [RUN]"], ["info", "3 of 3 OK created sql table model reported.last ................................ [SELECT 1 in 0.28s]"]], "status": "success", "message": "SELECT 1", "seconds": 0.282, "unique_id": "model.shop.last", "compiled_sql": "select id from \"db0\".\"reported\".\"middle\""}]}', '2027-01-01 10:20:36.493578+00');
INSERT INTO public.xcom VALUES (4, 'w.dbt_build', -1, 'dbt_progress', false, 'reported', 'r', '{"sent": 3, "build": "1.0", "error": "", "clears": 0, "format": 1, "latest": ["w.first", "w.middle", "w.last"], "attempt": 1}', '2027-01-01 10:20:36.547831+00');
INSERT INTO public.xcom VALUES (2, 'w.first', -1, 'return_value', false, 'building', 'r', '{"rows": 1, "tests": [], "status": "success", "seconds": 0.329, "unique_id": "model.shop.first"}', '2027-01-01 10:20:36.902879+00');
INSERT INTO public.xcom VALUES (1, 'ended_in_triggerer', -1, 'return_value', false, 'jobs', 'r', '"ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended "', '2027-01-01 10:20:46.668373+00');
INSERT INTO public.xcom VALUES (3, 'w.first', -1, 'dbt_ran_alone', false, 'failed', 'r', '{"format": 1}', '2027-01-01 10:20:49.581692+00');
INSERT INTO public.xcom VALUES (3, 'w.first', -1, 'return_value', false, 'failed', 'r', '{"rows": 1, "tests": [], "status": "success", "seconds": 0.124, "unique_id": "model.shop.first"}', '2027-01-01 10:20:53.12131+00');
INSERT INTO public.xcom VALUES (1, 'ended_on_worker', -1, 'return_value', false, 'jobs', 'r', '"ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended ended "', '2027-01-01 10:20:47.68193+00');
INSERT INTO reported.first VALUES (1);
INSERT INTO reported.last VALUES (1);
INSERT INTO reported.middle VALUES (1, '', 1);
INSERT INTO scene.broken VALUES ('failed');
INSERT INTO scene.journal VALUES (1, 'building', 'first');
INSERT INTO scene.journal VALUES (2, 'reported', 'first');
INSERT INTO scene.journal VALUES (3, 'failed', 'first');
INSERT INTO scene.journal VALUES (4, 'reported', 'middle');
INSERT INTO scene.journal VALUES (5, 'failed', 'end');
INSERT INTO scene.journal VALUES (6, 'reported', 'last');
INSERT INTO scene.journal VALUES (7, 'reported', 'end');
INSERT INTO scene.journal VALUES (8, 'failed', 'first');
INSERT INTO scene.journal VALUES (9, 'failed', 'end');
SELECT pg_catalog.setval('public.asset_alias_id_seq', 2, true);
SELECT pg_catalog.setval('public.asset_event_id_seq', 7, true);
SELECT pg_catalog.setval('public.asset_id_seq', 16, true);
SELECT pg_catalog.setval('public.asset_partition_dag_run_id_seq', 1, false);
SELECT pg_catalog.setval('public.backfill_dag_run_id_seq', 1, false);
SELECT pg_catalog.setval('public.backfill_id_seq', 1, false);
SELECT pg_catalog.setval('public.connection_id_seq', 1, false);
SELECT pg_catalog.setval('public.dag_run_id_seq', 11, true);
SELECT pg_catalog.setval('public.import_error_id_seq', 1, false);
SELECT pg_catalog.setval('public.job_id_seq', 3, true);
SELECT pg_catalog.setval('public.log_id_seq', 52, true);
SELECT pg_catalog.setval('public.log_template_id_seq', 2, true);
SELECT pg_catalog.setval('public.partitioned_asset_key_log_id_seq', 1, false);
SELECT pg_catalog.setval('public.slot_pool_id_seq', 5, true);
SELECT pg_catalog.setval('public.task_reschedule_id_seq', 1, false);
SELECT pg_catalog.setval('public.task_state_store_id_seq', 7, true);
SELECT pg_catalog.setval('public.trigger_id_seq', 16, true);
SELECT pg_catalog.setval('public.variable_id_seq', 1, false);
SELECT pg_catalog.setval('scene.journal_position_seq', 9, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.asset_active
    ADD CONSTRAINT asset_active_pkey PRIMARY KEY (name, uri);
ALTER TABLE ONLY public.asset_alias_asset_event
    ADD CONSTRAINT asset_alias_asset_event_pkey PRIMARY KEY (alias_id, event_id);
ALTER TABLE ONLY public.asset_alias_asset
    ADD CONSTRAINT asset_alias_asset_pkey PRIMARY KEY (alias_id, asset_id);
ALTER TABLE ONLY public.asset_alias
    ADD CONSTRAINT asset_alias_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.asset_event
    ADD CONSTRAINT asset_event_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.asset_partition_dag_run
    ADD CONSTRAINT asset_partition_dag_run_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.asset
    ADD CONSTRAINT asset_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.asset_state_store
    ADD CONSTRAINT asset_state_store_pkey PRIMARY KEY (asset_id, key);
ALTER TABLE ONLY public.asset_watcher
    ADD CONSTRAINT asset_watcher_pkey PRIMARY KEY (asset_id, trigger_id);
ALTER TABLE ONLY public.asset_dag_run_queue
    ADD CONSTRAINT assetdagrunqueue_pkey PRIMARY KEY (asset_id, target_dag_id);
ALTER TABLE ONLY public.backfill_dag_run
    ADD CONSTRAINT backfill_dag_run_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.backfill
    ADD CONSTRAINT backfill_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.callback
    ADD CONSTRAINT callback_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.connection
    ADD CONSTRAINT connection_conn_id_uq UNIQUE (conn_id);
ALTER TABLE ONLY public.connection
    ADD CONSTRAINT connection_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.connection_test_request
    ADD CONSTRAINT connection_test_request_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.connection_test_request
    ADD CONSTRAINT connection_test_request_token_uq UNIQUE (token);
ALTER TABLE ONLY public.dag_bundle
    ADD CONSTRAINT dag_bundle_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.dag_bundle_team
    ADD CONSTRAINT dag_bundle_team_pkey PRIMARY KEY (dag_bundle_name, team_name);
ALTER TABLE ONLY public.dag_code
    ADD CONSTRAINT dag_code_dag_version_id_uq UNIQUE (dag_version_id);
ALTER TABLE ONLY public.dag_code
    ADD CONSTRAINT dag_code_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dag_favorite
    ADD CONSTRAINT dag_favorite_pkey PRIMARY KEY (user_id, dag_id);
ALTER TABLE ONLY public.dag_version
    ADD CONSTRAINT dag_id_v_name_v_number_unique_constraint UNIQUE (dag_id, version_number);
ALTER TABLE ONLY public.dag_owner_attributes
    ADD CONSTRAINT dag_owner_attributes_pkey PRIMARY KEY (dag_id, owner);
ALTER TABLE ONLY public.dag
    ADD CONSTRAINT dag_pkey PRIMARY KEY (dag_id);
ALTER TABLE ONLY public.dag_priority_parsing_request
    ADD CONSTRAINT dag_priority_parsing_request_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dag_run
    ADD CONSTRAINT dag_run_dag_id_logical_date_key UNIQUE (dag_id, logical_date);
ALTER TABLE ONLY public.dag_run
    ADD CONSTRAINT dag_run_dag_id_run_id_key UNIQUE (dag_id, run_id);
ALTER TABLE ONLY public.dag_run_note
    ADD CONSTRAINT dag_run_note_pkey PRIMARY KEY (dag_run_id);
ALTER TABLE ONLY public.dag_run
    ADD CONSTRAINT dag_run_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dag_tag
    ADD CONSTRAINT dag_tag_pkey PRIMARY KEY (name, dag_id);
ALTER TABLE ONLY public.dag_version
    ADD CONSTRAINT dag_version_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dag_warning
    ADD CONSTRAINT dag_warning_pkey PRIMARY KEY (dag_id, warning_type);
ALTER TABLE ONLY public.dagrun_asset_event
    ADD CONSTRAINT dagrun_asset_event_pkey PRIMARY KEY (dag_run_id, event_id);
ALTER TABLE ONLY public.deadline_alert
    ADD CONSTRAINT deadline_alert_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deadline
    ADD CONSTRAINT deadline_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dag_schedule_asset_alias_reference
    ADD CONSTRAINT dsaar_pkey PRIMARY KEY (alias_id, dag_id);
ALTER TABLE ONLY public.dag_schedule_asset_name_reference
    ADD CONSTRAINT dsanr_pkey PRIMARY KEY (name, dag_id);
ALTER TABLE ONLY public.dag_schedule_asset_reference
    ADD CONSTRAINT dsar_pkey PRIMARY KEY (asset_id, dag_id);
ALTER TABLE ONLY public.dag_schedule_asset_uri_reference
    ADD CONSTRAINT dsaur_pkey PRIMARY KEY (uri, dag_id);
ALTER TABLE ONLY public.hitl_detail_history
    ADD CONSTRAINT hitl_detail_history_pkey PRIMARY KEY (ti_history_id);
ALTER TABLE ONLY public.hitl_detail
    ADD CONSTRAINT hitl_detail_pkey PRIMARY KEY (ti_id);
ALTER TABLE ONLY public.import_error
    ADD CONSTRAINT import_error_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.backfill_dag_run
    ADD CONSTRAINT ix_bdr_backfill_id_dag_run_id UNIQUE (backfill_id, dag_run_id);
ALTER TABLE ONLY public.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.log_template
    ADD CONSTRAINT log_template_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.partitioned_asset_key_log
    ADD CONSTRAINT partitioned_asset_key_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rendered_task_instance_fields
    ADD CONSTRAINT rendered_task_instance_fields_pkey PRIMARY KEY (dag_id, task_id, run_id, map_index);
ALTER TABLE ONLY public.revoked_token
    ADD CONSTRAINT revoked_token_pkey PRIMARY KEY (jti);
ALTER TABLE ONLY public.serialized_dag
    ADD CONSTRAINT serialized_dag_dag_version_id_uq UNIQUE (dag_version_id);
ALTER TABLE ONLY public.serialized_dag
    ADD CONSTRAINT serialized_dag_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.slot_pool
    ADD CONSTRAINT slot_pool_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.slot_pool
    ADD CONSTRAINT slot_pool_pool_uq UNIQUE (pool);
ALTER TABLE ONLY public.task_instance
    ADD CONSTRAINT task_instance_composite_key UNIQUE (dag_id, task_id, run_id, map_index);
ALTER TABLE ONLY public.task_instance_history
    ADD CONSTRAINT task_instance_history_dtrt_uq UNIQUE (dag_id, task_id, run_id, map_index, try_number);
ALTER TABLE ONLY public.task_instance_history
    ADD CONSTRAINT task_instance_history_pkey PRIMARY KEY (task_instance_id);
ALTER TABLE ONLY public.task_instance_note
    ADD CONSTRAINT task_instance_note_pkey PRIMARY KEY (ti_id);
ALTER TABLE ONLY public.task_instance
    ADD CONSTRAINT task_instance_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.task_map
    ADD CONSTRAINT task_map_pkey PRIMARY KEY (dag_id, task_id, run_id, map_index);
ALTER TABLE ONLY public.task_reschedule
    ADD CONSTRAINT task_reschedule_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.task_state_store
    ADD CONSTRAINT task_state_store_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.task_state_store
    ADD CONSTRAINT task_state_store_uq UNIQUE (dag_run_id, task_id, map_index, key);
ALTER TABLE ONLY public.team
    ADD CONSTRAINT team_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.task_inlet_asset_reference
    ADD CONSTRAINT tiar_pkey PRIMARY KEY (asset_id, dag_id, task_id);
ALTER TABLE ONLY public.task_outlet_asset_reference
    ADD CONSTRAINT toar_pkey PRIMARY KEY (asset_id, dag_id, task_id);
ALTER TABLE ONLY public.trigger
    ADD CONSTRAINT trigger_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.connection_test_request
    ADD CONSTRAINT uq_connection_test_request_active_conn UNIQUE (active_connection_id);
ALTER TABLE ONLY public.variable
    ADD CONSTRAINT variable_key_uq UNIQUE (key);
ALTER TABLE ONLY public.variable
    ADD CONSTRAINT variable_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.xcom
    ADD CONSTRAINT xcom_pkey PRIMARY KEY (dag_run_id, task_id, map_index, key);
CREATE INDEX dag_id_state ON public.dag_run USING btree (dag_id, state);
CREATE INDEX deadline_callback_id_idx ON public.deadline USING btree (callback_id);
CREATE INDEX deadline_missed_deadline_time_idx ON public.deadline USING btree (missed, deadline_time);
CREATE UNIQUE INDEX idx_asset_active_name_unique ON public.asset_active USING btree (name);
CREATE UNIQUE INDEX idx_asset_active_uri_unique ON public.asset_active USING btree (uri);
CREATE INDEX idx_asset_alias_asset_alias_id ON public.asset_alias_asset USING btree (alias_id);
CREATE INDEX idx_asset_alias_asset_asset_id ON public.asset_alias_asset USING btree (asset_id);
CREATE INDEX idx_asset_alias_asset_event_alias_id ON public.asset_alias_asset_event USING btree (alias_id);
CREATE INDEX idx_asset_alias_asset_event_event_id ON public.asset_alias_asset_event USING btree (event_id);
CREATE UNIQUE INDEX idx_asset_alias_name_unique ON public.asset_alias USING btree (name);
CREATE INDEX idx_asset_dag_run_queue_target_dag_id ON public.asset_dag_run_queue USING btree (target_dag_id);
CREATE INDEX idx_asset_id_timestamp ON public.asset_event USING btree (asset_id, "timestamp");
CREATE UNIQUE INDEX idx_asset_name_uri_unique ON public.asset USING btree (name, uri);
CREATE INDEX idx_awm_trigger_id ON public.asset_watcher USING btree (trigger_id);
CREATE INDEX idx_connection_test_request_state_created_at ON public.connection_test_request USING btree (state, created_at);
CREATE UNIQUE INDEX idx_dag_bundle_team_dag_bundle_name ON public.dag_bundle_team USING btree (dag_bundle_name);
CREATE INDEX idx_dag_bundle_team_team_name ON public.dag_bundle_team USING btree (team_name);
CREATE INDEX idx_dag_run_created_dag_version_id ON public.dag_run USING btree (created_dag_version_id);
CREATE INDEX idx_dag_run_dag_id ON public.dag_run USING btree (dag_id);
CREATE INDEX idx_dag_run_queued_dags ON public.dag_run USING btree (state, dag_id) WHERE ((state)::text = 'queued'::text);
CREATE INDEX idx_dag_run_run_after ON public.dag_run USING btree (run_after);
CREATE INDEX idx_dag_run_running_dags ON public.dag_run USING btree (state, dag_id) WHERE ((state)::text = 'running'::text);
CREATE INDEX idx_dag_schedule_asset_alias_reference_dag_id ON public.dag_schedule_asset_alias_reference USING btree (dag_id);
CREATE INDEX idx_dag_schedule_asset_name_reference_dag_id ON public.dag_schedule_asset_name_reference USING btree (dag_id);
CREATE INDEX idx_dag_schedule_asset_reference_dag_id ON public.dag_schedule_asset_reference USING btree (dag_id);
CREATE INDEX idx_dag_schedule_asset_uri_reference_dag_id ON public.dag_schedule_asset_uri_reference USING btree (dag_id);
CREATE INDEX idx_dag_tag_dag_id ON public.dag_tag USING btree (dag_id);
CREATE INDEX idx_dag_warning_dag_id ON public.dag_warning USING btree (dag_id);
CREATE INDEX idx_dagrun_asset_events_dag_run_id ON public.dagrun_asset_event USING btree (dag_run_id);
CREATE INDEX idx_dagrun_asset_events_event_id ON public.dagrun_asset_event USING btree (event_id);
CREATE INDEX idx_job_dag_id ON public.job USING btree (dag_id);
CREATE INDEX idx_job_state_heartbeat ON public.job USING btree (state, latest_heartbeat);
CREATE INDEX idx_log_dttm ON public.log USING btree (dttm);
CREATE INDEX idx_log_event ON public.log USING btree (event);
CREATE INDEX idx_log_task_instance ON public.log USING btree (dag_id, task_id, run_id, map_index, try_number);
CREATE INDEX idx_next_dagrun_create_after ON public.dag USING btree (next_dagrun_create_after);
CREATE INDEX idx_pakl_apdr_id ON public.partitioned_asset_key_log USING btree (asset_partition_dag_run_id);
CREATE INDEX idx_revoked_token_exp ON public.revoked_token USING btree (exp);
CREATE INDEX idx_task_inlet_asset_reference_dag_id ON public.task_inlet_asset_reference USING btree (dag_id);
CREATE INDEX idx_task_outlet_asset_reference_dag_id ON public.task_outlet_asset_reference USING btree (dag_id);
CREATE INDEX idx_task_reschedule_ti_id_id_desc ON public.task_reschedule USING btree (ti_id, id DESC);
CREATE INDEX idx_task_state_store_expires_at ON public.task_state_store USING btree (expires_at);
CREATE INDEX idx_task_state_store_lookup ON public.task_state_store USING btree (dag_id, run_id, task_id, map_index);
CREATE INDEX idx_tih_dag_run ON public.task_instance_history USING btree (dag_id, run_id);
CREATE INDEX idx_trigger_team_name ON public.trigger USING btree (team_name);
CREATE INDEX idx_xcom_key ON public.xcom USING btree (key);
CREATE INDEX idx_xcom_task_instance ON public.xcom USING btree (dag_id, task_id, run_id, map_index);
CREATE INDEX job_type_heart ON public.job USING btree (job_type, latest_heartbeat);
CREATE INDEX ti_dag_run ON public.task_instance USING btree (dag_id, run_id);
CREATE INDEX ti_dag_state ON public.task_instance USING btree (dag_id, state);
CREATE INDEX ti_dag_version_id ON public.task_instance USING btree (dag_version_id);
CREATE INDEX ti_heartbeat ON public.task_instance USING btree (last_heartbeat_at);
CREATE INDEX ti_pool ON public.task_instance USING btree (pool, state, priority_weight);
CREATE INDEX ti_state ON public.task_instance USING btree (state);
CREATE INDEX ti_state_lkp ON public.task_instance USING btree (dag_id, task_id, run_id, state);
CREATE INDEX ti_trigger_id ON public.task_instance USING btree (trigger_id);
ALTER TABLE ONLY public.asset_dag_run_queue
    ADD CONSTRAINT adrq_asset_fkey FOREIGN KEY (asset_id) REFERENCES public.asset(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_dag_run_queue
    ADD CONSTRAINT adrq_dag_fkey FOREIGN KEY (target_dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_partition_dag_run
    ADD CONSTRAINT apdr_created_dag_run_id_fkey FOREIGN KEY (created_dag_run_id) REFERENCES public.dag_run(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_active
    ADD CONSTRAINT asset_active_asset_name_uri_fkey FOREIGN KEY (name, uri) REFERENCES public.asset(name, uri) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_alias_asset
    ADD CONSTRAINT asset_alias_asset_alias_id_fkey FOREIGN KEY (alias_id) REFERENCES public.asset_alias(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_alias_asset
    ADD CONSTRAINT asset_alias_asset_asset_id_fkey FOREIGN KEY (asset_id) REFERENCES public.asset(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_alias_asset_event
    ADD CONSTRAINT asset_alias_asset_event_alias_id_fkey FOREIGN KEY (alias_id) REFERENCES public.asset_alias(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_alias_asset_event
    ADD CONSTRAINT asset_alias_asset_event_event_id_fkey FOREIGN KEY (event_id) REFERENCES public.asset_event(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_state_store
    ADD CONSTRAINT asset_state_store_asset_fkey FOREIGN KEY (asset_id) REFERENCES public.asset(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_watcher
    ADD CONSTRAINT awm_asset_id_fkey FOREIGN KEY (asset_id) REFERENCES public.asset(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.asset_watcher
    ADD CONSTRAINT awm_trigger_id_fkey FOREIGN KEY (trigger_id) REFERENCES public.trigger(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.backfill_dag_run
    ADD CONSTRAINT bdr_backfill_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfill(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.backfill_dag_run
    ADD CONSTRAINT bdr_dag_run_fkey FOREIGN KEY (dag_run_id) REFERENCES public.dag_run(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.callback
    ADD CONSTRAINT callback_trigger_id_fkey FOREIGN KEY (trigger_id) REFERENCES public.trigger(id);
ALTER TABLE ONLY public.connection
    ADD CONSTRAINT connection_team_name_fkey FOREIGN KEY (team_name) REFERENCES public.team(name) ON DELETE SET NULL;
ALTER TABLE ONLY public.dag_run
    ADD CONSTRAINT created_dag_version_id_fkey FOREIGN KEY (created_dag_version_id) REFERENCES public.dag_version(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.dag_owner_attributes
    ADD CONSTRAINT "dag.dag_id" FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag
    ADD CONSTRAINT dag_bundle_name_fkey FOREIGN KEY (bundle_name) REFERENCES public.dag_bundle(name);
ALTER TABLE ONLY public.dag_bundle_team
    ADD CONSTRAINT dag_bundle_team_dag_bundle_name_fkey FOREIGN KEY (dag_bundle_name) REFERENCES public.dag_bundle(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_bundle_team
    ADD CONSTRAINT dag_bundle_team_team_name_fkey FOREIGN KEY (team_name) REFERENCES public.team(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_code
    ADD CONSTRAINT dag_code_dag_version_id_fkey FOREIGN KEY (dag_version_id) REFERENCES public.dag_version(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_favorite
    ADD CONSTRAINT dag_favorite_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_run
    ADD CONSTRAINT dag_run_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfill(id);
ALTER TABLE ONLY public.dag_run_note
    ADD CONSTRAINT dag_run_note_dr_fkey FOREIGN KEY (dag_run_id) REFERENCES public.dag_run(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_tag
    ADD CONSTRAINT dag_tag_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_version
    ADD CONSTRAINT dag_version_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dagrun_asset_event
    ADD CONSTRAINT dagrun_asset_event_dag_run_id_fkey FOREIGN KEY (dag_run_id) REFERENCES public.dag_run(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dagrun_asset_event
    ADD CONSTRAINT dagrun_asset_event_event_id_fkey FOREIGN KEY (event_id) REFERENCES public.asset_event(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_warning
    ADD CONSTRAINT dcw_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deadline_alert
    ADD CONSTRAINT deadline_alert_serialized_dag_id_fkey FOREIGN KEY (serialized_dag_id) REFERENCES public.serialized_dag(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deadline
    ADD CONSTRAINT deadline_callback_id_fkey FOREIGN KEY (callback_id) REFERENCES public.callback(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deadline
    ADD CONSTRAINT deadline_dagrun_id_fkey FOREIGN KEY (dagrun_id) REFERENCES public.dag_run(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deadline
    ADD CONSTRAINT deadline_deadline_alert_id_fkey FOREIGN KEY (deadline_alert_id) REFERENCES public.deadline_alert(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.dag_schedule_asset_alias_reference
    ADD CONSTRAINT dsaar_asset_alias_fkey FOREIGN KEY (alias_id) REFERENCES public.asset_alias(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_schedule_asset_alias_reference
    ADD CONSTRAINT dsaar_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_schedule_asset_name_reference
    ADD CONSTRAINT dsanr_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_schedule_asset_reference
    ADD CONSTRAINT dsar_asset_fkey FOREIGN KEY (asset_id) REFERENCES public.asset(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_schedule_asset_reference
    ADD CONSTRAINT dsar_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_schedule_asset_uri_reference
    ADD CONSTRAINT dsaur_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.hitl_detail_history
    ADD CONSTRAINT hitl_detail_history_tih_fkey FOREIGN KEY (ti_history_id) REFERENCES public.task_instance_history(task_instance_id) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.hitl_detail
    ADD CONSTRAINT hitl_detail_ti_fkey FOREIGN KEY (ti_id) REFERENCES public.task_instance(id) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.rendered_task_instance_fields
    ADD CONSTRAINT rtif_ti_fkey FOREIGN KEY (dag_id, task_id, run_id, map_index) REFERENCES public.task_instance(dag_id, task_id, run_id, map_index) ON DELETE CASCADE;
ALTER TABLE ONLY public.serialized_dag
    ADD CONSTRAINT serialized_dag_dag_version_id_fkey FOREIGN KEY (dag_version_id) REFERENCES public.dag_version(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.slot_pool
    ADD CONSTRAINT slot_pool_team_name_fkey FOREIGN KEY (team_name) REFERENCES public.team(name) ON DELETE SET NULL;
ALTER TABLE ONLY public.task_instance
    ADD CONSTRAINT task_instance_dag_run_fkey FOREIGN KEY (dag_id, run_id) REFERENCES public.dag_run(dag_id, run_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.task_instance
    ADD CONSTRAINT task_instance_dag_version_id_fkey FOREIGN KEY (dag_version_id) REFERENCES public.dag_version(id) ON DELETE RESTRICT;
ALTER TABLE ONLY public.task_instance_history
    ADD CONSTRAINT task_instance_history_ti_fkey FOREIGN KEY (dag_id, task_id, run_id, map_index) REFERENCES public.task_instance(dag_id, task_id, run_id, map_index) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.dag_run
    ADD CONSTRAINT task_instance_log_template_id_fkey FOREIGN KEY (log_template_id) REFERENCES public.log_template(id);
ALTER TABLE ONLY public.task_instance_note
    ADD CONSTRAINT task_instance_note_ti_fkey FOREIGN KEY (ti_id) REFERENCES public.task_instance(id) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.task_instance
    ADD CONSTRAINT task_instance_trigger_id_fkey FOREIGN KEY (trigger_id) REFERENCES public.trigger(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.task_map
    ADD CONSTRAINT task_map_task_instance_fkey FOREIGN KEY (dag_id, task_id, run_id, map_index) REFERENCES public.task_instance(dag_id, task_id, run_id, map_index) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.task_reschedule
    ADD CONSTRAINT task_reschedule_ti_fkey FOREIGN KEY (ti_id) REFERENCES public.task_instance(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.task_state_store
    ADD CONSTRAINT task_state_store_dag_run_fkey FOREIGN KEY (dag_run_id) REFERENCES public.dag_run(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.task_inlet_asset_reference
    ADD CONSTRAINT tiar_asset_fkey FOREIGN KEY (asset_id) REFERENCES public.asset(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.task_inlet_asset_reference
    ADD CONSTRAINT tiar_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.task_outlet_asset_reference
    ADD CONSTRAINT toar_asset_fkey FOREIGN KEY (asset_id) REFERENCES public.asset(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.task_outlet_asset_reference
    ADD CONSTRAINT toar_dag_id_fkey FOREIGN KEY (dag_id) REFERENCES public.dag(dag_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.trigger
    ADD CONSTRAINT trigger_team_name_fkey FOREIGN KEY (team_name) REFERENCES public.team(name) ON DELETE SET NULL;
ALTER TABLE ONLY public.variable
    ADD CONSTRAINT variable_team_name_fkey FOREIGN KEY (team_name) REFERENCES public.team(name) ON DELETE SET NULL;
ALTER TABLE ONLY public.xcom
    ADD CONSTRAINT xcom_task_instance_fkey FOREIGN KEY (dag_id, task_id, run_id, map_index) REFERENCES public.task_instance(dag_id, task_id, run_id, map_index) ON DELETE CASCADE;
