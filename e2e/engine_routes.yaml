# Every route of vLLM 0.33.0 and SGLang 0.5.23, by whether the gateway forwards it.
public: |
  / /health /ping /ready /readyz /version /load /v1/loads
  /docs /docs/oauth2-redirect /redoc /openapi.json
  /v1/models /v1/models/{} /model_info /get_model_info /tokenizer_info
  /v1/chat/completions /v1/chat/completions/batch /v1/completions
  /v1/responses /v1/responses/{} /v1/responses/{}/cancel
  /v1/messages /v1/messages/count_tokens /cohere/v2/chat /v1/decisions /v1/systemone
  /generate /inference/v1/generate /invocations /vertex_generate
  /api/chat /api/generate /api/show /api/tags
  /v1/chat/completions/render /v1/completions/render /v1/messages/render /v1/responses/render
  /cohere/v2/chat/render /v1/chat/completions/derender /v1/completions/derender
  /tokenize /detokenize /v1/tokenize /v1/detokenize /parse_function_call /separate_reasoning
  /v1/embeddings /v2/embed /encode /pooling /classify /v1/classify
  /score /v1/score /generative_scoring /rerank /v1/rerank /v2/rerank
  /v1/audio/transcriptions /v1/audio/translations /v1/realtime
  /is_paused /is_sleeping /get_world_size

refused: |
  /metrics /server_info /get_server_info /kv_event_sources /health_generate
  /abort_request /abort_requests /inference/v1/abort_requests /open_session /close_session
  /pause /resume /pause_generation /continue_generation /slow_down /sleep /wake_up
  /release_memory_occupation /resume_memory_occupation /release_kv_cache_memory
  /flush_cache /reset_prefix_cache /reset_encoder_cache /reset_mm_cache
  /hicache/storage-backend /hicache/storage-backend/clear /get_hicache_l3_cache_layout
  /adapters /adapters/{} /v1/load_lora_adapter /v1/unload_lora_adapter
  /load_lora_adapter /load_lora_adapter_from_tensors /unload_lora_adapter
  /add_external_corpus /remove_external_corpus /list_external_corpora
  /weight_info /weight_checker /weights_checker /get_weights_by_name /update_weight_version
  /begin_weight_update /end_weight_update /start_weight_update /finish_weight_update
  /start_draft_weight_update /update_weights /update_weights_from_disk /update_weights_from_ipc
  /update_weights_from_distributed /update_weights_from_tensor
  /init_weights_update_group /destroy_weights_update_group
  /init_weight_transfer_engine /shutdown_weight_transfer_engine
  /init_weights_send_group_for_remote_instance /send_weights_to_remote_instance
  /remote_instance_transfer_engine_info /get_remote_instance_transfer_engine_info
  /get_transfer_engine_info /register_transfer_engine_info
  /scale_elastic_ep /is_scaling_elastic_ep /pd_role_switch
  /fault_tolerance/apply /fault_tolerance/status /collective_rpc
  /start_profile /stop_profile /dumper/{} /freeze_gc /configure_logging
  /set_internal_state /set_trace_level
  /start_expert_distribution_record /stop_expert_distribution_record
  /dump_expert_distribution_record
